//! The `#[tool]` attribute. Use it through `haft-sdk`.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::{
    Error, Expr, ExprLit, FnArg, ItemFn, Lit, Meta, Pat, ReturnType, ext::IdentExt,
    parse_macro_input,
};

const LIMITS: [&str; 6] = ["timeout", "fuel", "memory", "handles", "output", "result"];

/// Makes a function a tool.
///
/// - Its comment is the tool's description.
/// - A parameter named `args` holds the arguments. Its type derives `Deserialize` and `JsonSchema`.
/// - Every other parameter is a handle, named after its slot, or `Settings<T>`. A handle in an
///   `Option` is one that the tool can do without.
/// - It returns `Result<T>`, where `T` derives `Serialize` and `JsonSchema` or is a `Reply`.
///
/// Options set the tool's default limits, as in `#[tool(timeout = "10s", fuel = 50_000_000_000)]`.
/// `#[tool(compat)]` marks an alias, which is offered only when the operator asks for those.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let (mut compat, mut limits) = (false, Vec::new());
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("compat") {
            compat = true;
        } else if let Some(name) = LIMITS.iter().find(|name| option.path.is_ident(name)) {
            limits.push(match option.value()?.parse()? {
                Lit::Int(number) => {
                    let number: u64 = number.base10_parse()?;
                    quote!(#name: #number)
                }
                value => quote!(#name: #value),
            });
        } else {
            return Err(option.error(format!("the options are compat, {}", LIMITS.join(", "))));
        }
        Ok(())
    });
    parse_macro_input!(options with parser);
    let function = parse_macro_input!(item as ItemFn);
    let definition = define(&function, compat, &limits).unwrap_or_else(Error::into_compile_error);
    quote!(#function #definition).into()
}

fn define(function: &ItemFn, compat: bool, limits: &[Tokens]) -> syn::Result<Tokens> {
    let (signature, visibility) = (&function.sig, &function.vis);
    let ident = &signature.ident;
    if signature.asyncness.is_some() || !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(
            signature,
            "a tool is a plain function, neither async nor generic",
        ));
    }
    let ReturnType::Type(_, returned) = &signature.output else {
        return Err(Error::new_spanned(signature, "a tool returns `haft_sdk::Result<T>`"));
    };
    let description = comment(function);
    if description.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a tool needs a `///` comment, which tells a model when to use it",
        ));
    }

    let sdk = quote!(::haft_sdk::__private);
    let (mut arguments, mut needs, mut values) =
        (quote!(#sdk::NoArguments), Vec::new(), Vec::new());
    for input in &signature.inputs {
        let (name, kind) = match input {
            FnArg::Typed(typed) if let Pat::Ident(name) = &*typed.pat => {
                (name.ident.unraw().to_string(), &typed.ty)
            }
            _ => {
                return Err(Error::new_spanned(
                    input,
                    "give this parameter a plain name: `args`, or its slot's",
                ));
            }
        };
        let name = name.trim_start_matches('_');
        if name == "args" {
            arguments = quote!(#kind);
            values.push(quote!(#sdk::parse_arguments(_json)?));
        } else {
            needs.push(quote!(<#kind as #sdk::Parameter>::need(#name)));
            values.push(quote!(<#kind as #sdk::Parameter>::open(#name)?));
        }
    }
    let name = ident.unraw().to_string();
    // A braced struct is only a type, so it can share the function's name, and be imported with it.
    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #ident {}

        impl #sdk::Tool for #ident {
            const DEFINITION: #sdk::Definition = #sdk::Definition {
                name: #name,
                description: #description,
                compat: #compat,
                limits: || #sdk::json!({ #(#limits),* }),
                needs: || ::std::vec![#(#needs),*],
                input_schema: #sdk::input_schema::<#arguments>,
                output_schema: || {
                    fn of<T: #sdk::Output>(_: ::core::option::Option<::haft_sdk::Result<T>>) -> ::core::option::Option<#sdk::Value> {
                        T::schema()
                    }
                    of(::core::option::Option::None::<#returned>)
                },
                call: |_json| #sdk::Output::encode(#ident(#(#values),*)?),
            };
        }
    })
}

fn comment(function: &ItemFn) -> String {
    let lines = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc)
            if doc.path.is_ident("doc")
                && let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &doc.value =>
        {
            let line = line.value();
            Some(line.strip_prefix(' ').unwrap_or(&line).to_owned())
        }
        _ => None,
    });
    lines.collect::<Vec<_>>().join("\n").trim().into()
}
