//! The CEL expressions in rules. Any process may compile an expression. Only a process that can be killed may
//! evaluate an expression, since nothing here bounds the time or memory of an evaluation.

mod unknown;
mod variables;

use std::sync::Arc;
use std::thread;

use cel::common::ast::{Expr, IdedExpr, LiteralValue};
use cel::{Context, Env, ExecutionError, Value, extensions};
use serde::{Deserialize, Serialize};

use self::unknown::UnknownSeen;
pub use self::variables::{RuleContext, Variables};
use crate::api::Scope;
use crate::text;

/// The nesting depth that the CEL language definition requires.
const MAX_DEPTH: u16 = 32;
/// Unoptimised, the parser takes up to 250 KiB for each level. An overflow would end the controller.
const PARSER_STACK: usize = 32 << 20;

/// The result of an expression.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Answer {
    No,
    Yes,
    Unknown,
    /// The message quotes no value.
    Error(String),
}

pub struct Evaluator {
    env: Arc<Env>,
    update: Arc<UnknownSeen>,
}

pub struct Expression {
    source: String,
    tree: IdedExpr,
}

impl Evaluator {
    pub fn new() -> Result<Self, String> {
        let mut env = Env::stdlib();
        let update = Arc::<UnknownSeen>::default();
        let libraries = [
            extensions::bindings,
            extensions::lists,
            extensions::math,
            extensions::network,
            extensions::sets,
            extensions::strings,
            extensions::two_var_comprehensions,
        ];
        (libraries.into_iter().try_for_each(|library| env.add_extension(library)))
            .and_then(|()| unknown::declare(&mut env, &update))
            .map_err(|error| format!("CEL cannot be set up: {error}."))?;
        Ok(Self { env: env.into(), update })
    }

    /// An error message is worded to follow the expression as its subject, such as "cannot be parsed".
    pub fn compile(&self, source: &str, scope: Scope) -> Result<Expression, String> {
        thread::scope(|threads| {
            let parser = thread::Builder::new()
                .stack_size(PARSER_STACK)
                .spawn_scoped(threads, || self.parse(source, scope));
            parser.ok().and_then(|handle| handle.join().ok()).unwrap_or(Err("cannot be parsed".into()))
        })
    }

    fn parse(&self, source: &str, scope: Scope) -> Result<Expression, String> {
        let mut tree =
            self.env.parser().max_recursion_depth(MAX_DEPTH).parse(source).map_err(|errors| match errors
                .errors
                .first()
            {
                Some(error) => format!(
                    "is not valid CEL, at line {}, column {}: {}",
                    error.pos.0,
                    error.pos.1,
                    text::line(&error.msg, 200)
                ),
                None => "is not valid CEL".into(),
            })?;
        self.check(&tree, &mut variables::names(scope).to_vec(), scope)?;
        unknown::guard(&mut tree, &|node| self.is_namespace(node));
        Ok(Expression { source: source.into(), tree })
    }

    /// The `cel` crate checks nothing before evaluating, so a misspelling would show only in someone's run.
    fn check<'a>(&self, tree: &'a IdedExpr, bound: &mut Vec<&'a str>, scope: Scope) -> Result<(), String> {
        let outer = bound.len();
        match &tree.expr {
            Expr::Ident(name) if !bound.contains(&&**name) && self.context().resolve(tree).is_err() => {
                return Err(format!("uses {name}, which is none of {}", variables::names(scope).join(", ")));
            }
            Expr::Call(call) if self.is_namespace(tree) => {
                return call.args.iter().try_for_each(|argument| self.check(argument, bound, scope));
            }
            Expr::Call(call) if call.func_name.starts_with(char::is_alphabetic) => {
                if self.env.function(&call.func_name).is_none() {
                    return Err(format!("calls {}, which is no function", call.func_name));
                }
                if let Some(Expr::Literal(LiteralValue::String(pattern))) =
                    call.args.last().map(|argument| &argument.expr)
                    && call.func_name == "matches"
                    && regex::Regex::new(pattern.inner()).is_err()
                {
                    return Err(format!("has a regular expression that is not valid: {:?}", pattern.inner()));
                }
            }
            Expr::Comprehension(comprehension) => bound.extend(
                [&*comprehension.iter_var, &comprehension.accu_var]
                    .into_iter()
                    .chain(comprehension.iter_var2.as_deref()),
            ),
            _ => {}
        }
        children(tree).into_iter().try_for_each(|child| self.check(child, bound, scope))?;
        bound.truncate(outer);
        Ok(())
    }

    /// Whether this is a call such as `sets.contains(a, b)`, whose target is a part of the function's name.
    fn is_namespace(&self, tree: &IdedExpr) -> bool {
        let Expr::Call(call) = &tree.expr else { return false };
        let Some(Expr::Ident(prefix)) = call.target.as_ref().map(|target| &target.expr) else { return false };
        self.env.function(&format!("{prefix}.{}", call.func_name)).is_some()
    }

    pub fn context(&self) -> Context<'static, 'static> {
        Context::with_env(self.env.clone())
    }

    pub fn evaluate(&self, expression: &Expression, variables: &Variables) -> Answer {
        let result = variables.0.resolve(&expression.tree);
        match (result, self.update.take()) {
            (Ok(Value::Bool(true)), _) => Answer::Yes,
            (Ok(Value::Bool(false)), _) => Answer::No,
            (Ok(other), _) => Answer::Error(format!("its result is a {}, not a bool", other.type_of())),
            (Err(error), true) if unknown::is_ours(&error) => Answer::Unknown,
            // The expression reads the `after` of a deleted resource, or the `before` of a created one.
            (Err(error), false) if unknown::is_ours(&error) => Answer::No,
            (Err(error), _) => Answer::Error(describe(&error, &expression.source)),
        }
    }
}

/// The `cel` crate's own messages quote values.
fn describe(error: &ExecutionError, source: &str) -> String {
    match error {
        ExecutionError::NoSuchKey(key) if source.contains(&**key) => format!("there is no key {key:?}"),
        ExecutionError::NoSuchKey(_) => "a key is missing".into(),
        ExecutionError::NoSuchOverload(overload) => {
            format!("{} cannot take {}", overload.function(), overload.argument_types().join(" and "))
        }
        ExecutionError::UnexpectedType { got, want } => format!("expected {want}, and found {got}"),
        ExecutionError::UndeclaredReference(name) => format!("{name} is not declared"),
        ExecutionError::FunctionError { function, .. } => format!("{function} has failed"),
        ExecutionError::IndexOutOfBounds(_) => "an index is out of bounds".into(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".into(),
        _ => "an operator cannot take its operands".into(),
    }
}

fn children(tree: &IdedExpr) -> Vec<&IdedExpr> {
    match &tree.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                cel::common::ast::EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
                cel::common::ast::EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Expr::Comprehension(comprehension) => {
            vec![
                &comprehension.iter_range,
                &comprehension.accu_init,
                &comprehension.loop_cond,
                &comprehension.loop_step,
                &comprehension.result,
            ]
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Answer::{Error, No, Unknown, Yes};
    use super::*;
    use crate::model::plan::PlanJson;
    use crate::model::policy::change::Change;

    fn answers(change: serde_json::Value, rows: &[(&str, Answer)]) {
        let plan = json!({"planned_values": {}, "resource_changes": [{"address": "a.b", "type": "a", "change": change}]});
        let evaluator = Evaluator::new().unwrap();
        let changes = Change::all_in(&PlanJson::parse(plan.to_string().as_bytes()).unwrap());
        let variables = Variables::of_change(evaluator.context(), &changes[0], &RuleContext::default());
        for (source, expected) in rows {
            let expression = evaluator.compile(source, Scope::Resource).unwrap();
            assert_eq!(evaluator.evaluate(&expression, &variables), *expected, "{source}");
        }
    }

    #[test]
    fn an_answer_that_depends_on_an_unknown_value_is_unknown_and_no_other_is() {
        let after = json!({"size": 20, "ratio": 0.5, "kind": "t3.large", "none": null, "tags": {"team": "a"}, "cidrs": ["0.0.0.0/0", null], "disks": [{"gb": 8}]});
        let unknown = json!({"id": true, "tags": {"owner": true}, "cidrs": [false, true], "disks": [{"iops": true}], "rules": true});
        answers(
            json!({"actions": ["create"], "after": after, "after_unknown": unknown}),
            &[
                (
                    "after.kind.startsWith('t3.') && after.size > 10 && after.size + 1 == 21 && after.ratio < 1",
                    Yes,
                ),
                (
                    "resource.type == 'a' && 'create' in resource.actions && after.none == null && before == null",
                    Yes,
                ),
                ("after.kind.matches('^t[0-9]') && !matches(after.kind, '^m')", Yes),
                ("after.id == 'x'", Unknown),
                ("after.id != null", Unknown),
                ("after != null && after.size == 20", Yes),
                ("null == after.tags", No),
                ("!after['id'].startsWith('x')", Unknown),
                ("after.?id.orValue('') == ''", Unknown),
                ("after.?missing.orValue('') == ''", Yes),
                ("has(after.id)", Yes),
                ("after.id == 'x' || after.size == 20", Yes),
                ("after.id == 'x' && after.size == 21", No),
                ("(after.size > 1 ? after.id : 'x') == 'x'", Unknown),
                ("after.tags.team == 'a' && 'owner' in after.tags && size(after.tags) == 2", Yes),
                ("after.tags == {'team': 'a'}", Unknown),
                ("after.tags.all(key, after.tags[key] != '')", Unknown),
                ("after.tags.exists(key, value, value == 'b')", Unknown),
                ("'0.0.0.0/0' in after.cidrs", Yes),
                ("'::/0' in after.cidrs", Unknown),
                ("after.id in ['a']", Unknown),
                ("'a' in [after.id]", Unknown),
                ("after.cidrs.exists(it, it == '0.0.0.0/0')", Yes),
                ("after.cidrs.exists(it, it == '::/0')", Unknown),
                ("after.cidrs.filter(it, it == '::/0').size() > 0", Unknown),
                ("after.cidrs.map(it, it) == ['a']", Unknown),
                ("sets.intersects(after.cidrs, ['::/0'])", Unknown),
                ("after.disks.exists(it, it.gb > 100)", No),
                ("after.disks.filter(it, it.gb > 1).size() == 1", Yes),
                ("after.disks[0].iops > 1", Unknown),
                ("after.rules.exists(it, it.open)", Unknown),
                ("has(after.rules.open)", Unknown),
                ("size(after.rules) == 0", Unknown),
                ("cel.bind(id, after.id, id == 'x')", Unknown),
                ("after.id == 'x' || before.size > 1", Unknown),
                ("type(after.id) == string", Unknown),
                ("monthlyCostChange > 100", Unknown),
            ],
        );
    }

    #[test]
    fn a_question_about_the_side_that_a_change_lacks_does_not_match() {
        let rows = [
            ("!after.kind.startsWith('t3.')", No),
            ("after.size < before.size", No),
            ("after == null && before.size == 1", Yes),
        ];
        answers(
            json!({"actions": ["delete"], "before": {"size": 1}, "after": null, "after_unknown": {}}),
            &rows,
        );
    }

    #[test]
    fn an_error_quotes_no_value() {
        let error = |words: &str| Error(words.into());
        answers(
            json!({"actions": ["create"], "after": {"password": "hunter2", "none": null}}),
            &[
                ("after.pasword == ''", error("there is no key \"pasword\"")),
                ("{'a': true}[after.password]", error("a key is missing")),
                ("int(after.password) > 1", error("int has failed")),
                ("'a'.matches(after.password + '(')", error("matches has failed")),
                ("after.password > 1", error("_>_ cannot take string and int")),
                ("after.password - 1 == 0", error("an operator cannot take its operands")),
                ("after.none.a == 1", error("_._ cannot take null_type and string")),
                ("after.password", error("its result is a string, not a bool")),
            ],
        );
    }
}
