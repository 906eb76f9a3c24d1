//! Makes the engine know the line of every error.
//!
//! The engine notes a position for only a few kinds of expression, and `rows.map(…)` failing on an
//! undefined `rows` isn't among them. An assignment is. So `const x = rows.map(…)` is run as
//! `const x = __at=rows.map(…)`, which has the same value and keeps each line's number.
//!
//! A loop or a pattern fails after its expression has ended. Their markers are setters that fail first.

use std::{cell::Cell, collections::BTreeMap, ops::ControlFlow};

use boa_engine::{
    Context, JsArgs, JsNativeError, JsResult, JsString, JsSymbol, JsValue, NativeFunction,
    ast::{
        Expression, Position, Spanned, Statement,
        declaration::{Binding, Variable},
        expression::literal::PropertyDefinition,
        pattern::Pattern,
        visitor::{VisitWith, Visitor},
    },
    interner::{Interner, ToInternedString},
    native_function::NativeFunctionPointer,
    property::PropertyDescriptor,
};

use super::{line, source};

/// A plain variable of the script's function.
pub(super) const ANY: &str = "__haft_at";
const LIST: &str = "__haft_list";
const OBJECT: &str = "__haft_object";
const THROWN: &str = "__haft_thrown";

thread_local! {
    static LAST_THROW: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The line of the last `throw`. What isn't an `Error` has no position of its own.
pub(super) fn last_throw() -> Option<u32> {
    LAST_THROW.get()
}

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let setters: [(_, NativeFunctionPointer); 3] =
        [(LIST, check_list), (OBJECT, check_object), (THROWN, note_throw)];
    for (name, setter) in setters {
        let setter = NativeFunction::from_fn_ptr(setter).to_js_function(engine.realm());
        let property = PropertyDescriptor::builder().set(setter);
        engine.global_object().define_property_or_throw(JsString::from(name), property, engine)?;
    }
    Ok(())
}

fn check_list(_: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    let value = given.get_or_undefined(0);
    if !value.is_null_or_undefined() {
        let object = value.to_object(engine)?;
        for method in [JsSymbol::iterator(), JsSymbol::async_iterator()] {
            if !object.get(method, engine)?.is_undefined() {
                return Ok(JsValue::undefined());
            }
        }
    }
    let what = match value.is_promise() {
        true => "a promise, which needs `await`,".into(),
        false if value.is_object() => "an object".into(),
        false => value.display().to_string(),
    };
    Err(JsNativeError::typ().with_message(format!("{what} is not iterable")).into())
}

fn check_object(_: &JsValue, given: &[JsValue], _: &mut Context) -> JsResult<JsValue> {
    let value = given.get_or_undefined(0);
    if value.is_null_or_undefined() {
        let why = format!("cannot destructure {}", value.display());
        return Err(JsNativeError::typ().with_message(why).into());
    }
    Ok(JsValue::undefined())
}

fn note_throw(_: &JsValue, _: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    LAST_THROW.set(line::current(engine));
    Ok(JsValue::undefined())
}

/// `source` with its markers. It is `None` unless that is the same program apart from them.
pub(super) fn add_to(source: &str) -> Option<String> {
    let mut interner = Interner::new();
    let mut parse = |text: &str| {
        let script = source::parse(text, &mut interner).ok()?;
        let printed = script.to_interned_string(&interner);
        Some((script, printed))
    };
    let (script, printed) = parse(source)?;
    let mut places = Places::default();
    let _ = script.visit_with(&mut places);
    let marked = source::insert(source, &places.0);
    let unmark = |text: String, name| text.replace(&format!("{name} = "), "");
    let without = [ANY, LIST, OBJECT, THROWN].into_iter().fold(parse(&marked)?.1, unmark);
    // An assignment changes how its value is indented.
    without.split_whitespace().eq(printed.split_whitespace()).then_some(marked)
}

/// Where each marker goes.
#[derive(Default)]
struct Places(BTreeMap<Position, String>);

impl Places {
    fn mark(&mut self, expression: &Expression, marker: &'static str) {
        // A function would take the marker's name, and a literal may be a directive.
        let is_plain = matches!(expression, Expression::Literal(_));
        if (is_plain && marker == ANY) || expression.is_anonymous_function_definition() {
            return;
        }
        let mut start = Start(expression.span().start());
        let _ = start.visit_expression(expression);
        // The call of the script's own function is no part of the script.
        if start.0 > Position::new(1, 1) {
            self.0.insert(start.0, format!(" {marker}="));
        }
    }
}

impl<'ast> Visitor<'ast> for Places {
    type BreakTy = ();

    fn visit_statement(&mut self, statement: &'ast Statement) -> ControlFlow<()> {
        match statement {
            Statement::Expression(expression) => self.mark(expression, ANY),
            Statement::If(branch) => self.mark(branch.cond(), ANY),
            Statement::Switch(switch) => self.mark(switch.val(), ANY),
            Statement::WhileLoop(repeat) => self.mark(repeat.condition(), ANY),
            Statement::DoWhileLoop(repeat) => self.mark(repeat.cond(), ANY),
            Statement::ForInLoop(each) => self.mark(each.target(), ANY),
            Statement::ForOfLoop(each) => self.mark(each.iterable(), LIST),
            Statement::Throw(throw) => self.mark(throw.target(), THROWN),
            Statement::ForLoop(repeat) => {
                if let Some(condition) = repeat.condition() {
                    self.mark(condition, ANY);
                }
            }
            Statement::Return(end) => {
                if let Some(value) = end.target() {
                    self.mark(value, ANY);
                }
            }
            _ => {}
        }
        statement.visit_with(self)
    }

    fn visit_variable(&mut self, variable: &'ast Variable) -> ControlFlow<()> {
        if let Some(value) = variable.init() {
            let marker = match variable.binding() {
                Binding::Identifier(_) => ANY,
                Binding::Pattern(Pattern::Array(_)) => LIST,
                Binding::Pattern(Pattern::Object(_)) => OBJECT,
            };
            self.mark(value, marker);
        }
        variable.visit_with(self)
    }

    fn visit_property_definition(&mut self, field: &'ast PropertyDefinition) -> ControlFlow<()> {
        if let PropertyDefinition::Property(_, value) = field {
            self.mark(value, ANY);
        }
        field.visit_with(self)
    }
}

/// Finds where an expression begins. The span of a call, for one, has only its arguments.
struct Start(Position);

impl<'ast> Visitor<'ast> for Start {
    type BreakTy = ();

    fn visit_expression(&mut self, expression: &'ast Expression) -> ControlFlow<()> {
        self.0 = self.0.min(expression.span().start());
        expression.visit_with(self)?;
        // Only the first part of each part can begin earlier.
        ControlFlow::Break(())
    }
}
