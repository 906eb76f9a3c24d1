/**
 * `Math.random` while the build runs a plugin's top level. The host isn't there to ask, so the
 * engine's own would abort the build, and some libraries draw a number as they load.
 */

const engineRandom = Math.random;
let loading = true;
let warned = false;
let state = 1;

// A library may keep this function, so it has to give real random numbers once calls begin.
Math.random = () => {
  if (!loading) return engineRandom();
  if (!warned) {
    warned = true;
    console.log(
      "warning: Math.random() ran as the plugin loaded, so every call will see the same result of it. Inside a function, it is random.",
    );
  }
  state = (state * 48271) % 0x7fff_ffff;
  return state / 0x7fff_ffff;
};

export function endLoading(): void {
  loading = false;
  Math.random = engineRandom;
}
