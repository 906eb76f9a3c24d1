//! `haft push`

use haft_packages::Reference;

use super::{Candidate, on_command_line};
use crate::{
    config::Config,
    failure::{Failure, Result},
    print,
};

pub async fn push(config: &Config, file: &str, target: &str) -> Result {
    let target = target.strip_prefix("oci://").unwrap_or(target);
    let reference = Reference::parse(target).map_err(|why| Failure::usage(format!("{why}.")))?;
    // What wouldn't load isn't published.
    let Candidate { wasm, sheet } = Candidate::at(config, &on_command_line(file)).await?;
    let manifest = sheet.manifest;
    let labels = [
        ("title", manifest.name),
        ("version", manifest.version),
        ("description", manifest.description),
    ];
    let annotations = labels
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(key, text)| (format!("org.opencontainers.image.{key}"), text))
        .collect();
    let interfaces = wasm.is_component().then_some([sheet.imports, sheet.exports]);
    let digest = reference
        .push(wasm.bytes.to_vec(), interfaces, annotations)
        .map_err(|why| Failure::failed(format!("{why}.")))?;
    print::line(format!(
        "Pushed oci://{target}, with the manifest {digest}.\nOthers install it with: haft add \
         oci://{target}"
    ));
    Ok(())
}
