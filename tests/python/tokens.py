"""Signs JWTs as an outside issuer would, and publishes its keys under `site`.

Usage: tokens.py ISSUER KEYS [ALGORITHM KEY CLAIMS]...

KEYS are the ids to publish, with commas. An id starts with its kind: rsa, p256, p384 or ed.
A key is made the first time that it is named. One token is printed for each triple.
"""

import json
import sys
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

KINDS = {
    "rsa": ("RS256", lambda: rsa.generate_private_key(65537, 2048)),
    "p256": ("ES256", lambda: ec.generate_private_key(ec.SECP256R1())),
    "p384": ("ES384", lambda: ec.generate_private_key(ec.SECP384R1())),
    "ed": ("EdDSA", ed25519.Ed25519PrivateKey.generate),
}
SHARED = "a secret that the issuer published by mistake"


def private(name):
    file = Path(f"{name}.key")
    if not file.exists():
        file.write_bytes(
            KINDS[name.split("-")[0]][1]().private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )
    return serialization.load_pem_private_key(file.read_bytes(), None)


def public(name):
    algorithm = jwt.get_algorithm_by_name(KINDS[name.split("-")[0]][0])
    return {**algorithm.to_jwk(private(name).public_key(), as_dict=True), "kid": name}


def main(issuer, published, *orders):
    shared = jwt.get_algorithm_by_name("HS256").to_jwk(SHARED, as_dict=True)
    odd = [{"kty": "unheard-of"}, {**shared, "kid": "shared"}]
    known = Path("site/.well-known")
    known.mkdir(parents=True, exist_ok=True)
    (known / "openid-configuration").write_text(
        json.dumps({"issuer": issuer, "jwks_uri": f"{issuer}/keys"})
    )
    keys = odd + [public(name) for name in published.split(",")]
    Path("site/keys").write_text(json.dumps({"keys": keys}))
    for algorithm, name, claims in zip(orders[::3], orders[1::3], orders[2::3]):
        # `a as b` signs with one key, and names another.
        signer, _, named = name.partition(" as ")
        fixed = {"none": None, "HS256": SHARED}
        key = fixed[algorithm] if algorithm in fixed else private(signer)
        print(jwt.encode(json.loads(claims), key, algorithm, {"kid": named or signer}))


main(*sys.argv[1:])
