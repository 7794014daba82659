//! Values that are unknown until apply, which the `cel` crate has no notion of.
//!
//! An unknown value is given to the crate as bytes, a type that no plan has. Before an expression is
//! evaluated, each use of a value is wrapped in a call that fails on those bytes. CEL's `&&`, `||`, `all` and
//! `exists` ignore an error exactly where the operand does not matter, so an error remains only if the answer
//! depends on the unknown value.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use cel::common::types::{CelBool, CelBytes, CelList, CelMap, CelNull, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};
use regex::Regex;

const MARK: &[u8] = b"unknown";
/// No expression can spell these names.
const KNOWN: &str = "@known";
const WHOLLY_KNOWN: &str = "@wholly_known";
const PRESENT: &str = "@present";
const CONTAINS: &str = "@contains";
const MATCHES: &str = "@matches";

pub fn value() -> Box<dyn Val> {
    Box::new(CelBytes::from(MARK))
}

/// Whether an evaluation has come across an unknown value.
#[derive(Default)]
pub struct UnknownSeen(AtomicBool);

impl UnknownSeen {
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }

    fn fail_if_unknown(&self, is_unknown: bool) -> Result<(), ExecutionError> {
        self.0.fetch_or(is_unknown, Ordering::Relaxed);
        if is_unknown { Err(ExecutionError::function_error(KNOWN, "")) } else { Ok(()) }
    }
}

pub fn is_ours(error: &ExecutionError) -> bool {
    matches!(error, ExecutionError::FunctionError { function, .. } if function == KNOWN)
}

/// How much of a value an operation looks at.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// The value is only passed on.
    Nothing,
    /// Whether the value is null.
    Presence,
    /// The value's keys or length.
    Shape,
    Whole,
}

/// `is_namespace` identifies a call whose target is not a value.
pub fn guard(tree: &mut IdedExpr, is_namespace: &dyn Fn(&IdedExpr) -> bool) {
    guard_for(Use::Whole, tree, is_namespace);
}

fn guard_for(usage: Use, tree: &mut IdedExpr, is_namespace: &dyn Fn(&IdedExpr) -> bool) {
    let has_target = !is_namespace(tree);
    let guard = |usage, operand: &mut IdedExpr| guard_for(usage, operand, is_namespace);
    let is_side = matches!(&tree.expr, Expr::Ident(name) if name == "before" || name == "after");
    let may_be_unknown = match &mut tree.expr {
        Expr::Ident(_) => true,
        Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => false,
        Expr::Select(select) => {
            guard(Use::Shape, &mut select.operand);
            !select.test
        }
        Expr::List(list) => {
            list.elements.iter_mut().for_each(|element| guard(Use::Nothing, element));
            true
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(pair) = &mut entry.expr {
                    guard(Use::Whole, &mut pair.key);
                    guard(Use::Nothing, &mut pair.value);
                }
            }
            true
        }
        Expr::Comprehension(comprehension) => {
            guard(Use::Shape, &mut comprehension.iter_range);
            [&mut comprehension.accu_init, &mut comprehension.loop_step, &mut comprehension.result]
                .into_iter()
                .for_each(|part| guard(Use::Nothing, part));
            true
        }
        Expr::Call(call) => {
            let (uses, passes_on) = uses_of(call);
            let target = if has_target { call.target.as_deref_mut() } else { None };
            let operands = target.into_iter().chain(&mut call.args);
            uses.iter()
                .chain([Use::Whole].iter().cycle())
                .zip(operands)
                .for_each(|(usage, operand)| guard(*usage, operand));
            replace_function(call);
            passes_on
        }
    };
    let function = match usage {
        _ if !may_be_unknown => return,
        // The `cel` crate recognises the steps of its macros by their form.
        _ if matches!(&tree.expr, Expr::Ident(name) if name.starts_with('@')) => return,
        Use::Nothing => return,
        Use::Shape if is_side => PRESENT,
        Use::Presence | Use::Shape => KNOWN,
        Use::Whole => WHOLLY_KNOWN,
    };
    let inner = IdedExpr { id: tree.id, expr: std::mem::take(&mut tree.expr) };
    tree.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![inner] });
}

/// How a function uses its first operands, and whether the result may hold a part of an operand that the
/// function has not looked at.
fn uses_of(call: &CallExpr) -> (&'static [Use], bool) {
    let has_null =
        call.args.iter().any(|argument| matches!(argument.expr, Expr::Literal(LiteralValue::Null)));
    match &*call.func_name {
        operators::EQUALS | operators::NOT_EQUALS if has_null => (&[Use::Presence, Use::Presence], false),
        operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT | "value" => (&[Use::Shape], true),
        operators::ADD | "or" | "orValue" => (&[Use::Shape, Use::Shape], true),
        operators::CONDITIONAL => (&[Use::Whole, Use::Nothing, Use::Nothing], true),
        operators::IN => (&[Use::Whole, Use::Shape], false),
        "size" | "hasValue" => (&[Use::Shape], false),
        _ => (&[], false),
    }
}

fn replace_function(call: &mut CallExpr) {
    call.func_name = match &*call.func_name {
        operators::IN => CONTAINS.into(),
        "matches" => MATCHES.into(),
        _ => return,
    };
    call.args.splice(..0, call.target.take().map(|target| *target));
}

pub fn declare(env: &mut Env, update: &Arc<UnknownSeen>) -> Result<(), DeclarationError> {
    for name in [KNOWN, WHOLLY_KNOWN, PRESENT] {
        let update = update.clone();
        env.add_overload_with(name, name, vec![DYN_TYPE], move |mut args| {
            let value = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
            if name == PRESENT && value.downcast_ref::<CelNull>().is_some() {
                return Err(ExecutionError::function_error(KNOWN, ""));
            }
            update.fail_if_unknown(is_unknown(&*value, name == WHOLLY_KNOWN)).map(|()| value)
        })?;
    }
    let update = update.clone();
    env.add_overload_with(CONTAINS, CONTAINS, vec![DYN_TYPE, DYN_TYPE], move |args| {
        let [item, within] = &args[..] else { return Err(ExecutionError::MissingArgumentOrTarget) };
        let is_found = within.as_container().ok_or_else(|| wrong_types("in", &args))?.contains(&**item)?;
        // A map is searched by its keys, which are known.
        update.fail_if_unknown(
            !is_found && within.downcast_ref::<CelList>().is_some() && is_unknown(&**within, true),
        )?;
        Ok(CowVal::owned(CelBool::from(is_found)))
    })?;
    // The `cel` crate's own `matches` would compile the pattern again for each resource.
    let compiled = Mutex::new(HashMap::new());
    env.add_overload_with(MATCHES, MATCHES, vec![DYN_TYPE, DYN_TYPE], move |args| {
        let texts: Vec<_> =
            args.iter().filter_map(|argument| Some(argument.downcast_ref::<CelString>()?.inner())).collect();
        let [text, pattern] = texts[..] else { return Err(wrong_types("matches", &args)) };
        let mut compiled = compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let regex = compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok());
        let regex = regex.as_ref().ok_or_else(|| ExecutionError::function_error("matches", ""))?;
        Ok(CowVal::owned(CelBool::from(regex.is_match(text))))
    })
}

fn wrong_types(function: &str, args: &[CowVal]) -> ExecutionError {
    ExecutionError::no_such_overload(
        function,
        args.iter().map(|argument| argument.get_type().name().into()).collect(),
    )
}

fn is_unknown(value: &dyn Val, in_any_part: bool) -> bool {
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().is_some_and(|inner| is_unknown(inner, in_any_part))
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        in_any_part && list.inner().iter().any(|item| is_unknown(&**item, true))
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        in_any_part && map.values().any(|entry| is_unknown(&**entry, true))
    } else {
        value.downcast_ref::<CelBytes>().is_some_and(|bytes| bytes.inner() == MARK)
    }
}
