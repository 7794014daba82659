//! Applying rules to a plan's changes. The runner and `kubectl tf policy test` share this.
//!
//! Expressions are evaluated in a child process, which answers one rule after another. If a rule takes too
//! long or too much memory, the child is killed and that rule fails. A new child takes the remaining rules.

use std::io::{self, Write};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

use crate::api::{Operation, PolicyResult, Scope, duration};
use crate::model::policy::change::Change;
use crate::model::policy::expression::{Answer, Evaluator, RuleContext, Variables};
use crate::model::policy::rules::{self, RuleSet};

/// Both programs have this hidden subcommand, which calls [`serve`].
pub const SUBCOMMAND: &str = "evaluate-rules";
/// The time limit for one rule and all of its changes.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Memory allowed on top of what the changes take, which is at most `GROWTH` times the size of their text.
const MEMORY_LIMIT: u64 = 256 * 1024 * 1024;
const GROWTH: u64 = 40;

#[derive(Clone, Deserialize, Serialize)]
struct Question {
    when: String,
    scope: Scope,
    /// Indices into the plan's changes.
    changes: Vec<usize>,
    circumstances: RuleContext,
}

/// `monthly_cost_change` gives what a policy's checks have reported.
pub async fn judge(
    sets: &[RuleSet],
    changes: &[Change],
    operation: Operation,
    monthly_cost_change: impl Fn(&RuleSet) -> Option<f64>,
) -> io::Result<Vec<PolicyResult>> {
    let all = sets
        .iter()
        .flat_map(|set| set.about_changes().map(move |rule| (set, rule, rules::matching(rule, changes))));
    let all: Vec<_> =
        all.filter(|(_, rule, matched)| !matched.is_empty() || rule.scope == Some(Scope::Plan)).collect();
    let questions = all.iter().filter_map(|(set, rule, matched)| {
        Some(Question {
            when: rule.when.clone()?,
            scope: rule.scope.unwrap_or(Scope::Resource),
            changes: matched.clone(),
            circumstances: RuleContext {
                operation: operation.to_string(),
                monthly_cost_change: monthly_cost_change(set),
            },
        })
    });
    let questions = Vec::from_iter(questions);
    let mut answers = Vec::new();
    while let Some(remaining @ [_, ..]) = questions.get(answers.len()..) {
        answers.extend(evaluate_in_child(changes, remaining).await?);
    }
    let mut answers = answers.into_iter();
    let results = all.iter().flat_map(|(set, rule, matched)| {
        let matched: Vec<_> = matched.iter().filter_map(|index| changes.get(*index)).collect();
        match rule.when.as_ref().and_then(|_| answers.next()) {
            None => set.judge(rule, &matched, &vec![Answer::Yes; matched.len()]),
            Some(Ok(answers)) => set.judge(rule, &matched, &answers),
            Some(Err(why)) => set.judge(rule, &[], &[Answer::Error(why)]),
        }
    });
    Ok(results.collect())
}

/// Returns the answers up to the first question that the child does not survive. The answer to that question
/// is an error that gives the reason.
async fn evaluate_in_child(
    changes: &[Change],
    questions: &[Question],
) -> io::Result<Vec<Result<Vec<Answer>, String>>> {
    let mut command = Command::new(std::env::current_exe()?);
    // A panic's message could quote a value.
    command.arg(SUBCOMMAND).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&serde_json::to_vec(&(changes, questions))?).await?;
    drop(input);
    let mut lines = BufReader::new(output).lines();
    let mut answers = Vec::new();
    // The first line says that the changes are read, which counts against no rule's time.
    lines
        .next_line()
        .await?
        .ok_or_else(|| io::Error::other("the plan's changes cannot be given to the rules"))?;
    while answers.len() < questions.len() && answers.last().is_none_or(Result::is_ok) {
        answers.push(match timeout(TIME_LIMIT, lines.next_line()).await {
            Err(_) => Err(format!("it takes longer than {}", duration::show(TIME_LIMIT))),
            Ok(line) => line?
                .and_then(|line| serde_json::from_str(&line).ok())
                .ok_or("it ran out of memory, or crashed".into()),
        });
    }
    Ok(answers)
}

/// Runs in the child process.
pub fn serve() -> io::Result<()> {
    let input = io::read_to_string(io::stdin())?;
    let limit = Some(MEMORY_LIMIT + GROWTH * input.len() as u64);
    // Not every system has a memory limit. The time limit applies everywhere.
    let _ = setrlimit(Resource::Data, Rlimit { current: limit, maximum: limit });
    let (changes, questions): (Vec<Change>, Vec<Question>) = serde_json::from_str(&input)?;
    let evaluator = Evaluator::new().map_err(io::Error::other)?;
    let mut output = io::stdout().lock();

    let mut prepared: Vec<Option<Variables>> = changes.iter().map(|_| None).collect();
    for &index in questions
        .iter()
        .filter(|question| question.scope == Scope::Resource)
        .flat_map(|question| &question.changes)
    {
        if let Some((slot @ None, change)) = prepared.get_mut(index).zip(changes.get(index)) {
            *slot = Some(Variables::of_change(evaluator.context(), change, &RuleContext::default()));
        }
    }
    writeln!(output)?;
    for Question { when, scope, changes: indices, circumstances } in questions {
        let answers =
            match (evaluator.compile(&when, scope), scope) {
                (Err(why), _) => vec![Answer::Error(format!("it {why}"))],
                (Ok(expression), Scope::Plan) => {
                    let matched = indices.iter().filter_map(|index| changes.get(*index));
                    vec![evaluator.evaluate(
                        &expression,
                        &Variables::of_plan(evaluator.context(), matched, &circumstances),
                    )]
                }
                (Ok(expression), Scope::Resource) => {
                    let answer = |index: &usize| {
                        let variables = prepared.get_mut(*index)?.as_mut()?;
                        variables.set(&circumstances);
                        Some(evaluator.evaluate(&expression, variables))
                    };
                    indices.iter().filter_map(answer).collect()
                }
            };
        writeln!(output, "{}", serde_json::to_string(&answers)?)?;
    }
    Ok(())
}
