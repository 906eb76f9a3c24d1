//! Rewrites the few constructs that Boa 0.22 compiles wrongly, into forms that mean the same.
//!
//! - In `n - (n = x)` it reads `n` too late. It doesn't in `same(n) - (n = x)`.
//! - `n++` gives the old value as it was, such as the text `"5"`. `numeric(n++)` gives the number.
//! - In `{a: {b}, ...rest}` it leaves `a` in `rest`. It doesn't once `a` is also bound to a name.
//! - It lets a function declare a name twice, which is refused here.

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow,
};

use boa_engine::{
    Context, JsArgs, JsResult, JsString, NativeFunction,
    ast::{
        Expression, Position, Spanned, Statement, StatementListItem,
        declaration::{Binding, Declaration, Variable},
        expression::operator::{
            Assign, Binary, Update,
            binary::BinaryOp,
            update::{UpdateOp, UpdateTarget},
        },
        function::FunctionBody,
        operations::bound_names,
        pattern::{ObjectPattern, ObjectPatternElement},
        property::PropertyName,
        visitor::{VisitWith, Visitor},
    },
    interner::Interner,
};
use serde_json::Value;

use super::source;

/// These are functions, as a bare bracket at the start of a line would continue the line above.
const SAME: &str = "__haft_same";
const NUMERIC: &str = "__haft_numeric";

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let same = NativeFunction::from_fn_ptr(|_, given, _| Ok(given.get_or_undefined(0).clone()));
    engine.register_global_builtin_callable(JsString::from(SAME), 1, same)?;
    let numeric = NativeFunction::from_fn_ptr(|_, given, engine| {
        Ok(given.get_or_undefined(0).to_numeric(engine)?.into())
    });
    engine.register_global_builtin_callable(JsString::from(NUMERIC), 1, numeric)
}

/// Why a script can't be run as it is.
pub(super) struct Refusal {
    pub line: u32,
    pub why: String,
}

/// One that doesn't parse comes back as it is, and the engine then says why.
pub(super) fn apply_to(source: String) -> Result<String, Refusal> {
    let mut interner = Interner::new();
    let Ok(script) = source::parse(&source, &mut interner) else { return Ok(source) };
    let mut repairs = Repairs { interner: &interner, insertions: BTreeMap::new(), names: 0 };
    match script.visit_with(&mut repairs) {
        ControlFlow::Break(refusal) => Err(refusal),
        ControlFlow::Continue(()) if repairs.insertions.is_empty() => Ok(source),
        ControlFlow::Continue(()) => Ok(source::insert(&source, &repairs.insertions)),
    }
}

struct Repairs<'a> {
    interner: &'a Interner,
    insertions: BTreeMap<Position, String>,
    /// How many names it has made up.
    names: usize,
}

impl Repairs<'_> {
    fn insert(&mut self, at: Position, text: &str) {
        *self.insertions.entry(at).or_default() += text;
    }

    fn pass_through(&mut self, function: &str, node: &impl Spanned) {
        self.insert(node.span().start(), &format!(" {function}("));
        self.insert(node.span().end(), ")");
    }

    /// Visits an expression whose value isn't used, so that a loop's `i++` stays as quick as it is.
    fn visit_unused(&mut self, expression: &Expression) -> ControlFlow<Refusal> {
        match expression {
            Expression::Update(update) => update.visit_with(self),
            _ => self.visit_expression(expression),
        }
    }
}

const GO_ON: ControlFlow<Refusal> = ControlFlow::Continue(());

fn refuse(node: &impl Spanned, why: String) -> ControlFlow<Refusal> {
    ControlFlow::Break(Refusal { line: node.span().start().line_number(), why })
}

impl<'ast> Visitor<'ast> for Repairs<'_> {
    type BreakTy = Refusal;

    fn visit_binary(&mut self, binary: &'ast Binary) -> ControlFlow<Refusal> {
        if let Expression::Identifier(name) = binary.lhs()
            && !matches!(binary.op(), BinaryOp::Logical(_) | BinaryOp::Comma)
            && FindsAssignment.visit_expression(binary.rhs()).is_break()
        {
            self.pass_through(SAME, name);
        }
        binary.visit_with(self)
    }

    fn visit_update(&mut self, update: &'ast Update) -> ControlFlow<Refusal> {
        if matches!(update.op(), UpdateOp::IncrementPost | UpdateOp::DecrementPost)
            && matches!(update.target(), UpdateTarget::Identifier(_))
        {
            self.pass_through(NUMERIC, update);
        }
        update.visit_with(self)
    }

    fn visit_statement(&mut self, statement: &'ast Statement) -> ControlFlow<Refusal> {
        match statement {
            Statement::Expression(expression) => self.visit_unused(expression),
            Statement::ForLoop(repeat) => {
                repeat.init().map_or(GO_ON, |start| self.visit_for_loop_initializer(start))?;
                repeat.condition().map_or(GO_ON, |test| self.visit_expression(test))?;
                repeat.final_expr().map_or(GO_ON, |step| self.visit_unused(step))?;
                self.visit_statement(repeat.body())
            }
            _ => statement.visit_with(self),
        }
    }

    fn visit_object_pattern(&mut self, pattern: &'ast ObjectPattern) -> ControlFlow<Refusal> {
        let start = pattern.span().start();
        for element in pattern.bindings().iter().filter(|_| pattern.has_rest()) {
            let ObjectPatternElement::Pattern { name, .. } = element else { continue };
            let PropertyName::Literal(name) = name else {
                let why =
                    "a computed key can't have a pattern of its own beside `...`. Use two steps";
                return refuse(pattern, why.into());
            };
            let key = Value::from(self.interner.resolve_expect(name.sym()).to_string());
            self.names += 1;
            let inside = Position::new(start.line_number(), start.column_number() + 1);
            self.insert(inside, &format!("{key}: __haft_{}, ", self.names));
        }
        pattern.visit_with(self)
    }

    fn visit_function_body(&mut self, body: &'ast FunctionBody) -> ControlFlow<Refusal> {
        let mut declared = HashSet::new();
        for variable in body.statements().iter().flat_map(lexical_variables) {
            if let Some(name) =
                bound_names(variable).into_iter().find(|name| !declared.insert(*name))
            {
                let why = format!("`{}` is declared twice", self.interner.resolve_expect(name));
                return match variable.binding() {
                    Binding::Identifier(name) => refuse(name, why),
                    Binding::Pattern(pattern) => refuse(pattern, why),
                };
            }
        }
        body.visit_with(self)
    }
}

/// What a statement declares with `let` or `const`.
fn lexical_variables(item: &StatementListItem) -> &[Variable] {
    match item {
        StatementListItem::Declaration(declaration) => match &**declaration {
            Declaration::Lexical(lexical) => lexical.variable_list().as_ref(),
            _ => &[],
        },
        StatementListItem::Statement(_) => &[],
    }
}

/// Stops at the first expression that changes a variable.
struct FindsAssignment;

impl<'ast> Visitor<'ast> for FindsAssignment {
    type BreakTy = ();

    fn visit_assign(&mut self, _: &'ast Assign) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    fn visit_update(&mut self, _: &'ast Update) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}
