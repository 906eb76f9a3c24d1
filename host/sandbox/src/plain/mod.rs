//! A component that knows nothing of Haft. Each function that it exports is a tool.

mod docs;
mod mapping;

use haft_types::{ToolError, json::Object, text::clip};
use mapping::Mapped;
use serde_json::{Value, json};
use wasmtime::{
    Store,
    component::{
        Component, ComponentExportIndex, Instance, Type, Val,
        types::{ComponentFunc, ComponentItem},
    },
};

use crate::CallState;

pub struct Plain {
    pub functions: Vec<Function>,
    /// Each export that can't be a tool, with the reason.
    pub skipped: Vec<[String; 2]>,
}

pub struct Function {
    /// Its own, after its interface's if another has the same.
    pub name: String,
    pub description: Option<String>,
    interface: Option<String>,
    index: ComponentExportIndex,
    /// A record of them.
    parameters: Mapped,
    /// What a success holds.
    output: Option<Mapped>,
    /// Whether it returns a `result`, and what a failure holds.
    failure: Option<Option<Mapped>>,
}

/// `api` of `ns:pkg/api@1.0.0`.
fn short_name(interface: &str) -> &str {
    interface.rsplit('/').next().and_then(|name| name.split('@').next()).unwrap_or(interface)
}

impl Plain {
    pub(crate) fn of(component: &Component, bytes: &[u8]) -> Self {
        let engine = component.engine();
        let docs = docs::Docs::find(bytes);
        let mut plain = Self { functions: Vec::new(), skipped: Vec::new() };
        let mut add = |interface: Option<&str>, name: &str, item: &ComponentItem| {
            let ComponentItem::ComponentFunc(signature) = item else { return };
            let outer = interface.and_then(|interface| component.get_export_index(None, interface));
            let Some(index) = component.get_export_index(outer.as_ref(), name) else { return };
            let short = interface.map(short_name);
            match Function::new(short, name, signature, index, docs.of(short, name)) {
                Ok(function) => plain.functions.push(function),
                Err(why) => plain.skipped.push([name.into(), why]),
            }
        };
        for (name, export) in component.component_type().exports(engine) {
            match &export.ty {
                // Toolchains add these by themselves. The second is componentize-py's start-up code.
                _ if name.starts_with("wasi:") || name == "exports" => {}
                ComponentItem::ComponentInstance(instance) => {
                    instance
                        .exports(engine)
                        .for_each(|(inner, item)| add(Some(name), inner, &item.ty));
                }
                item => add(None, name, item),
            }
        }
        let names: Vec<_> = plain.functions.iter().map(|function| function.name.clone()).collect();
        for function in &mut plain.functions {
            if let Some(interface) = &function.interface
                && names.iter().filter(|name| **name == function.name).count() > 1
            {
                function.name = format!("{interface}_{}", function.name);
            }
        }
        plain
    }
}

impl Function {
    fn new(
        interface: Option<&str>,
        name: &str,
        signature: &ComponentFunc,
        index: ComponentExportIndex,
        description: Option<String>,
    ) -> Result<Self, String> {
        if name.starts_with('[') {
            return Err("it belongs to a resource, which can't outlast a call".into());
        }
        let map = |kind: Option<Type>| kind.map(|kind| Mapped::of(&kind)).transpose();
        let (output, failure) = match signature.results().next() {
            Some(Type::Result(result)) => (map(result.ok())?, Some(map(result.err())?)),
            other => (map(other)?, None),
        };
        let parameters = Mapped::record(signature.params())?;
        let name = name.into();
        let interface = interface.map(String::from);
        Ok(Self { name, description, interface, index, parameters, output, failure })
    }

    pub fn input_schema(&self) -> Value {
        self.parameters.schema(false)
    }

    /// A record is the result, a string is text, and anything else stands under `result`.
    pub fn output_schema(&self) -> Option<Value> {
        match self.output.as_ref()? {
            Mapped::String => None,
            record @ Mapped::Record(_) => Some(record.schema(true)),
            other => {
                Some(json!({ "type": "object", "properties": { "result": other.schema(true) } }))
            }
        }
    }

    pub(crate) async fn call(
        &self,
        store: &mut Store<CallState>,
        instance: Instance,
        arguments: &str,
    ) -> wasmtime::Result<Result<String, ToolError>> {
        let arguments = Value::Object(serde_json::from_str::<Object>(arguments)?);
        let Some(Val::Record(fields)) = self.parameters.to_val(&arguments) else {
            return Ok(Err(ToolError::invalid(
                "a number is out of its type's range. Correct the arguments and call again.",
            )));
        };
        let parameters: Vec<_> = fields.into_iter().map(|(_, value)| value).collect();
        let mut results =
            vec![Val::Bool(false); usize::from(self.output.is_some() || self.failure.is_some())];
        let function = instance
            .get_func(&mut *store, self.index)
            .ok_or_else(|| wasmtime::format_err!("no such function"))?;
        function.call_async(store, &parameters, &mut results).await?;

        let value = match results.pop() {
            Some(Val::Result(Err(error))) => {
                let why = match error.map(|error| mapping::to_json(*error)) {
                    Some(Value::String(text)) => text,
                    Some(other) => other.to_string(),
                    None => "the function returned an error, and no reason.".into(),
                };
                return Ok(Err(ToolError::failed(clip(&haft_types::redact::text(&why), 4000))));
            }
            Some(Val::Result(Ok(value))) => value.map(|value| *value),
            other => other,
        };
        let text = |text: Value| json!({ "content": [{ "type": "text", "text": text }] });
        let result = match (&self.output, value.map(mapping::to_json)) {
            (Some(Mapped::String), Some(value)) => text(value),
            (Some(Mapped::Record(_)), Some(value)) => json!({ "structuredContent": value }),
            (_, Some(value)) => json!({ "structuredContent": { "result": value } }),
            (_, None) => text("Done.".into()),
        };
        Ok(Ok(result.to_string()))
    }
}
