//! Evaluating an expression. Every part of it is visited, also a branch that is not taken, since HCL runs both.

use std::collections::BTreeMap;

use hcl::edit::Span;
use hcl::edit::expr::{
    BinaryOp, BinaryOperator, Expression, ForExpr, FuncCall, Object, ObjectKey, Traversal, TraversalOperator,
    UnaryOperator,
};
use hcl::edit::template::{Directive, Element, Strip, Template};

use super::functions;
use super::scope::{Local, MAX_DEPTH, Scope};
use super::value::{GAP, Value};

impl Scope<'_, '_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Value {
        let mut value = Value::Unknown;
        if self.evaluation.depth < MAX_DEPTH && self.evaluation.spend(1) {
            self.evaluation.depth += 1;
            value = self.compute(expression);
            self.evaluation.depth -= 1;
            self.evaluation.spend(value.size());
        } else if self.evaluation.unit.findings.unknown_configs.is_empty() {
            self.evaluation.give_up(self.place(expression.span()));
        }
        self.evaluation.unknowns += usize::from(matches!(value, Value::Unknown | Value::Error));
        value
    }

    pub fn local(&mut self, name: &str) -> Value {
        let Some(local) = self.locals.get_mut(name) else { return Value::Error };
        // A local that refers to itself finds it unknown.
        let value = match std::mem::replace(local, Local::Evaluated(Value::Unknown)) {
            Local::Evaluated(value) => value,
            Local::Written(expression) => {
                let around = (std::mem::take(&mut self.bindings), self.evaluation.unknowns);
                let value = self.evaluate(expression);
                (self.bindings, self.evaluation.unknowns) = around;
                if matches!(value, Value::Error) { Value::Unknown } else { value }
            }
        };
        self.locals.get_mut(name).into_iter().for_each(|local| *local = Local::Evaluated(value.clone()));
        value
    }

    fn compute(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Null(_) => Value::Null,
            Expression::Bool(value) => Value::Bool(**value),
            Expression::Number(number) => number.as_i64().map_or(Value::Unknown, Value::Integer),
            Expression::String(text) => Value::text(text.as_str()),
            Expression::Array(items) => Value::list(items.iter().map(|item| self.evaluate(item))),
            Expression::Object(object) => self.object(object),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => self.evaluate(&only.expr),
                _ => self.template(template),
            },
            Expression::HeredocTemplate(heredoc) => self.template(&heredoc.template),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner()),
            Expression::Variable(name) => self.variable(name.as_str()),
            Expression::Conditional(choice) => {
                let [condition, then, otherwise] = [&choice.cond_expr, &choice.true_expr, &choice.false_expr]
                    .map(|part| self.evaluate(part));
                condition.known_bool().map_or(Value::Unknown, |holds| if holds { then } else { otherwise })
            }
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => self.traverse(traversal),
            Expression::UnaryOp(operation) => {
                let operand = self.evaluate(&operation.expr);
                let result = match *operation.operator {
                    UnaryOperator::Not => operand.known_bool().map(|value| Value::Bool(!value)),
                    UnaryOperator::Neg => {
                        operand.known_integer().and_then(i64::checked_neg).map(Value::Integer)
                    }
                };
                result.unwrap_or_default()
            }
            Expression::BinaryOp(operation) => self.operate(operation).unwrap_or_default(),
            Expression::ForExpr(each) => self.repeat(each).unwrap_or_default(),
        }
    }

    fn variable(&mut self, name: &str) -> Value {
        let bound = self.bindings.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value);
        let found = bound.or(self.globals.get(name)).cloned();
        let lacks_values = found.is_none() && name == "values";
        self.evaluation.unit.is_template |= lacks_values;
        found.unwrap_or(if lacks_values { Value::Error } else { Value::Unknown })
    }

    fn traverse(&mut self, traversal: &Traversal) -> Value {
        let mut operators = traversal.operators.iter().map(|operator| &**operator).peekable();
        let is_local = traversal.expr.as_variable().is_some_and(|name| name.as_str() == "local")
            && self.bindings.iter().all(|(bound, _)| bound != "local");
        let mut value = match operators.peek() {
            Some(TraversalOperator::GetAttr(name)) if is_local => {
                operators.next();
                self.local(name.as_str())
            }
            _ => self.evaluate(&traversal.expr),
        };
        for operator in operators {
            let key = match operator {
                TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
                TraversalOperator::Index(index) => self.evaluate(index).known_text(),
                TraversalOperator::LegacyIndex(index) => Some(index.value().to_string()),
                TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => None,
            };
            value = key.map_or(Value::Unknown, |key| value.get(&key));
        }
        value
    }

    fn object(&mut self, object: &Object) -> Value {
        let entries = Vec::from_iter(object.iter().map(|(key, value)| {
            let key = match key {
                ObjectKey::Ident(name) => Some(name.as_str().to_owned()),
                ObjectKey::Expression(key) => self.evaluate(key).known_text(),
            };
            key.zip(Some(self.evaluate(value.expr())))
        }));
        entries.into_iter().collect::<Option<Vec<_>>>().map_or(Value::Unknown, Value::map)
    }

    fn template(&mut self, template: &Template) -> Value {
        let mut text = String::new();
        for element in template {
            match element {
                Element::Literal(literal) => text += literal,
                Element::Interpolation(inserted) if inserted.strip == Strip::None => {
                    text += &self.evaluate(&inserted.expr).pattern();
                }
                Element::Interpolation(inserted) => {
                    self.evaluate(&inserted.expr);
                    text = GAP.into();
                }
                Element::Directive(directive) => {
                    self.visit_directive(directive);
                    text = GAP.into();
                }
            }
        }
        Value::text(text)
    }

    fn visit_directive(&mut self, directive: &Directive) {
        match directive {
            Directive::If(choice) => {
                self.evaluate(&choice.if_expr.cond_expr);
                self.template(&choice.if_expr.template);
                choice.else_expr.iter().for_each(|otherwise| drop(self.template(&otherwise.template)));
            }
            Directive::For(each) => {
                let each = &each.for_expr;
                self.evaluate(&each.collection_expr);
                let outer = self.bindings.len();
                let names = each.key_var.iter().chain([&each.value_var]);
                self.bindings.extend(names.map(|name| (name.as_str().to_owned(), Value::Unknown)));
                self.template(&each.template);
                self.bindings.truncate(outer);
            }
        }
    }

    fn operate(&mut self, operation: &BinaryOp) -> Option<Value> {
        let [left, right] = [&operation.lhs_expr, &operation.rhs_expr].map(|operand| self.evaluate(operand));
        let truths = [left.known_bool(), right.known_bool()];
        let numbers = || left.known_integer().zip(right.known_integer());
        Some(match *operation.operator {
            BinaryOperator::Eq => Value::Bool(left.equals(&right)?),
            BinaryOperator::NotEq => Value::Bool(!left.equals(&right)?),
            BinaryOperator::And if truths.contains(&Some(false)) => Value::Bool(false),
            BinaryOperator::Or if truths.contains(&Some(true)) => Value::Bool(true),
            BinaryOperator::And | BinaryOperator::Or => Value::Bool(truths[1].and(truths[0])?),
            BinaryOperator::Plus => {
                Value::Integer(numbers().and_then(|(one, other)| one.checked_add(other))?)
            }
            BinaryOperator::Minus => {
                Value::Integer(numbers().and_then(|(one, other)| one.checked_sub(other))?)
            }
            BinaryOperator::Less => Value::Bool(numbers().map(|(one, other)| one < other)?),
            BinaryOperator::Greater => Value::Bool(numbers().map(|(one, other)| one > other)?),
            _ => return None,
        })
    }

    fn repeat(&mut self, each: &ForExpr) -> Option<Value> {
        let collection = self.evaluate(&each.intro.collection_expr);
        let mut is_known = !each.grouping;
        let elements: Vec<_> = match &collection {
            Value::List(items, _) => (0..).map(Value::Integer).zip(items.iter().cloned()).collect(),
            Value::Map(entries, _) => {
                entries.iter().map(|(key, value)| (Value::text(key), value.clone())).collect()
            }
            _ => {
                is_known = false;
                vec![Default::default()]
            }
        };
        let (mut items, mut entries) = (Vec::new(), BTreeMap::new());
        for (key, value) in elements {
            let outer = self.bindings.len();
            self.bindings.extend(each.intro.key_var.as_ref().map(|name| (name.as_str().to_owned(), key)));
            self.bindings.push((each.intro.value_var.as_str().to_owned(), value));
            let is_kept =
                each.cond.as_ref().map_or(Some(true), |filter| self.evaluate(&filter.expr).known_bool());
            if is_kept != Some(false) {
                let key = each.key_expr.as_ref().map(|key| self.evaluate(key).known_text());
                let value = self.evaluate(&each.value_expr);
                is_known &= is_kept.is_some() && key != Some(None);
                match key {
                    Some(key) => drop(entries.insert(key.unwrap_or_default(), value)),
                    None => items.push(value),
                }
            }
            self.bindings.truncate(outer);
        }
        is_known.then(|| if each.key_expr.is_some() { Value::map(entries) } else { Value::list(items) })
    }

    fn call(&mut self, call: &FuncCall) -> Value {
        let name = if call.name.is_namespaced() { "" } else { call.name.name.as_str() };
        let was_template = self.evaluation.unit.is_template;
        // With each argument, whether it is certain not to fail.
        let evaluated = Vec::from_iter(call.args.iter().map(|argument| {
            let before = self.evaluation.unknowns;
            (self.evaluate(argument), self.evaluation.unknowns == before)
        }));
        if ["try", "can"].contains(&name) {
            self.evaluation.unit.is_template = was_template;
        }
        let first_to_succeed = evaluated.iter().find(|(value, _)| !matches!(value, Value::Error));
        match (name, first_to_succeed) {
            ("try", None) => return Value::Error,
            ("try", Some((value, true))) => return value.clone(),
            ("can", None | Some((_, true))) => return Value::Bool(first_to_succeed.is_some()),
            ("try" | "can", _) => return Value::Unknown,
            _ => {}
        }
        let mut arguments = Vec::from_iter(evaluated.into_iter().map(|(value, _)| value));
        if call.args.expand_final() {
            let last = arguments.pop().unwrap_or_default();
            arguments.extend_from_slice(last.items().unwrap_or(&[Value::Unknown, Value::Unknown]));
        }
        let parts = arguments.iter().flat_map(|argument| argument.children().chain([argument]));
        if !parts.into_iter().all(|part| self.evaluation.spend(part.size())) {
            self.evaluation.give_up(self.place(call.span()));
            return Value::Unknown;
        }
        let span = call.name.name.span().or(call.span());
        let result = self.call_on_repository(name, &arguments, span.clone());
        self.blame_unknown_path(span);
        result.unwrap_or_else(|| {
            if arguments.iter().any(|argument| matches!(argument, Value::Error)) {
                return Value::Error;
            }
            functions::compute(name, &arguments).unwrap_or_default()
        })
    }
}
