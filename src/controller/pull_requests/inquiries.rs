//! Asking git what pull requests touch. An inquiry is all that one project asks of one repository, with the
//! credentials of one namespace. Each inquiry has its own reconciles, so a slow inquiry blocks no other
//! inquiry and no comment.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::session::RETRY;
use super::touches::{Answer, Question, TouchedPaths};
use crate::api::names::ObjectName;
use crate::controller::git::GitReconciler;
use crate::controller::kernel::clock;
use crate::controller::kernel::queue::Queue;
use crate::controller::kernel::reconciler::Reconciler;
use crate::controller::outbound::limiter::Lane;
use crate::model::poll::CommitSubscription;
use crate::store;

/// How many pull requests are fetched with one request.
const BATCH: usize = 100;

pub struct InquiryReconciler {
    git: Rc<GitReconciler>,
    own_queue: Queue,
    /// The queue of the projects that ask. A project is enqueued when it has new answers.
    pub projects: Queue,
    /// By project, and then by the inquiry's own key.
    inquiries: RefCell<HashMap<ObjectName, BTreeMap<ObjectName, Inquiry>>>,
}

struct Inquiry {
    git: CommitSubscription,
    answers: BTreeMap<Question, Answer>,
    /// When the failed questions are asked again.
    retry_at: Timestamp,
}

fn key_of(project: &ObjectName, git: &CommitSubscription) -> ObjectName {
    git.repository.beside(format!("{}.{}", project.name, git.repository.name))
}

fn project_of(key: &ObjectName) -> ObjectName {
    ObjectName::new("", key.name.split('.').next().unwrap_or_default())
}

impl InquiryReconciler {
    pub fn new(git: &Rc<GitReconciler>) -> Self {
        Self {
            git: git.clone(),
            own_queue: Queue::default(),
            projects: Queue::default(),
            inquiries: RefCell::default(),
        }
    }

    /// Returns the answers so far. `questions` must be all of the project's questions: others are dropped.
    pub fn ask<'a>(
        &self,
        project: &ObjectName,
        questions: impl IntoIterator<Item = (&'a CommitSubscription, Question)>,
    ) -> TouchedPaths {
        let before = self.inquiries.borrow_mut().remove(project).unwrap_or_default();
        let mut inquiries = BTreeMap::new();
        for (git, question) in questions {
            let key = key_of(project, git);
            let former = before.get(&key);
            let answer = former.and_then(|inquiry| inquiry.answers.get(&question)).cloned();
            if answer.is_none() {
                self.own_queue.enqueue([key.clone()]);
            }
            let retry_at = former.map_or(Timestamp::MIN, |inquiry| inquiry.retry_at);
            let new = || Inquiry { git: git.clone(), answers: BTreeMap::new(), retry_at };
            inquiries
                .entry(key)
                .or_insert_with(new)
                .answers
                .insert(question, answer.unwrap_or(Answer::Pending));
        }
        let touches = inquiries.values().flat_map(|inquiry| inquiry.answers.clone()).collect();
        if !inquiries.is_empty() {
            self.inquiries.borrow_mut().insert(project.clone(), inquiries);
        }
        touches
    }

    /// `None` if nobody asks any more.
    fn visit<T>(&self, key: &ObjectName, visit: impl FnOnce(&mut Inquiry) -> T) -> Option<T> {
        self.inquiries.borrow_mut().get_mut(&project_of(key))?.get_mut(key).map(visit)
    }
}

impl Inquiry {
    fn due(&self, now: Timestamp) -> Vec<Question> {
        let is_due = |answer: &Answer| match answer {
            Answer::Pending => true,
            Answer::Failed(_) => self.retry_at <= now,
            Answer::Touched | Answer::Untouched => false,
        };
        self.answers
            .iter()
            .filter(|(_, answer)| is_due(answer))
            .map(|(question, _)| question.clone())
            .collect()
    }

    fn next_retry(&self) -> Option<Timestamp> {
        self.answers.values().any(|answer| matches!(answer, Answer::Failed(_))).then_some(self.retry_at)
    }

    /// The failed questions are still due, since `retry_at` has passed by then.
    fn fail_pending(&mut self, why: &str) {
        for answer in self.answers.values_mut().filter(|answer| **answer == Answer::Pending) {
            *answer = Answer::Failed(why.into());
        }
    }

    fn record_answers(&mut self, answers: Vec<(Question, Answer)>, now: Timestamp) {
        for (question, answer) in answers {
            if matches!(answer, Answer::Failed(_)) {
                self.retry_at = now.checked_add(RETRY).unwrap_or(Timestamp::MAX);
            }
            self.answers.entry(question).and_modify(|stored| *stored = answer);
        }
    }
}

impl Reconciler for InquiryReconciler {
    const NAME: &str = "inquiry";
    const CONCURRENCY: usize = GitReconciler::CONCURRENCY;

    fn queue(&self) -> &Queue {
        &self.own_queue
    }

    async fn reconcile(&self, key: &ObjectName, _failures: u32) -> store::Result<Option<Duration>> {
        Ok(answer_due_questions(self, key).await)
    }
}

/// Returns the requeue delay.
async fn answer_due_questions(inquiries: &InquiryReconciler, key: &ObjectName) -> Option<Duration> {
    let mut permit = inquiries.git.downloads.permit(key, &inquiries.own_queue);
    let now = Timestamp::now();
    let (git, questions) = inquiries.visit(key, |inquiry| (inquiry.git.clone(), inquiry.due(now)))?;
    if !questions.is_empty() {
        if let Err(wait) = permit.acquire(&Lane::new(&key.namespace, git.host()), now) {
            let Some(message) = wait.overdue_message("downloads", now) else {
                return Some(clock::until(wait.overdue_at));
            };
            inquiries.visit(key, |inquiry| inquiry.fail_pending(&message));
            inquiries.projects.enqueue([project_of(key)]);
            return None;
        }
        let answers = ask_git(&inquiries.git, &git, questions).await;
        inquiries.visit(key, |inquiry| inquiry.record_answers(answers, Timestamp::now()));
        inquiries.projects.enqueue([project_of(key)]);
    }
    inquiries.visit(key, |inquiry| inquiry.next_retry())?.map(clock::until)
}

async fn ask_git(
    git: &GitReconciler,
    subscription: &CommitSubscription,
    questions: Vec<Question>,
) -> Vec<(Question, Answer)> {
    let remote = git.connect(subscription).await.map_err(|failure| failure.message);
    let mut clone = match &remote {
        Ok(remote) => remote.empty_clone(questions.first().map_or("", |question| &question.head)).await,
        Err(why) => Err(why.clone()),
    };
    if let Ok(clone) = &mut clone {
        for against_one_base in questions.chunk_by(|a, b| a.base == b.base) {
            let mut heads = Vec::from_iter(against_one_base.iter().map(|question| question.head.as_str()));
            heads.dedup();
            for batch in heads.chunks(BATCH) {
                // The questions that a failure affects report it.
                let _ = clone.prefetch(&against_one_base[0].base, batch).await;
            }
        }
    }
    let mut answers = Vec::new();
    for question in questions {
        let touches = match &mut clone {
            Ok(clone) => clone.branch_touches(&question.base, &question.head, &question.paths).await,
            Err(why) => Err(why.clone()),
        };
        let answer = match touches {
            Ok(true) => Answer::Touched,
            Ok(false) => Answer::Untouched,
            Err(why) => Answer::Failed(why),
        };
        answers.push((question, answer));
    }
    answers
}
