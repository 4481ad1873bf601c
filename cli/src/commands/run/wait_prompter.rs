//! Sees to what a running workflow waits for: asks at a terminal, or says which command would serve it.

use std::collections::{BTreeSet, HashSet};
use std::io::{IsTerminal, stdin};

use anyhow::Result;
use futures_util::TryStreamExt;
use tassel_client::Client;
use tassel_client::api::{GetInstanceResponse, WaitKind};
use tokio::task::JoinHandle;

use crate::arguments::{self, Json};
use crate::terminal::{self, plain, shell_word};

/// A `receive` or `bookmark` that waits.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    name: String,
    key: Option<String>,
    is_bookmark: bool,
    instance_id: String,
}

impl Question {
    fn label(&self) -> String {
        match &self.key {
            Some(key) => format!("{} (key {})", plain(&self.name), plain(key)),
            None => plain(&self.name).into_owned(),
        }
    }

    fn command(&self) -> String {
        let (name, id) = (shell_word(&self.name), shell_word(&self.instance_id));
        match &self.key {
            Some(key) => format!("publish {name} {}", shell_word(key)),
            None if self.is_bookmark => format!("resume {id} {name}"),
            None => format!("send {id} {name}"),
        }
    }
}

pub struct WaitPrompter<'a> {
    client: &'a Client,
    address: &'a str,
    can_ask: bool,
    /// What the prompt on the screen asks.
    asked: Vec<Question>,
    reading: Option<JoinHandle<Option<String>>>,
    /// The hints that have been given, and the tasks that have been seen to.
    hints: HashSet<String>,
    tasks: HashSet<String>,
}

impl<'a> WaitPrompter<'a> {
    pub fn new(client: &'a Client, address: &'a str) -> Self {
        let (hints, tasks) = Default::default();
        Self {
            client,
            address,
            can_ask: stdin().is_terminal(),
            asked: Vec::new(),
            reading: None,
            hints,
            tasks,
        }
    }

    pub async fn attend(&mut self, family: &[(String, GetInstanceResponse)]) -> Result<()> {
        let mut questions = BTreeSet::new();
        for (id, state) in family {
            for wait in &state.waits {
                match wait.kind() {
                    WaitKind::Task => self.attend_task(&wait.name).await?,
                    kind @ (WaitKind::Queue | WaitKind::Bookmark) => {
                        let (name, key, is_bookmark) =
                            (wait.name.clone(), wait.key.clone(), kind == WaitKind::Bookmark);
                        questions.insert(Question { name, key, is_bookmark, instance_id: id.clone() });
                    }
                    _ => {}
                }
            }
        }
        let questions = Vec::from_iter(questions);
        if !self.can_ask {
            questions
                .iter()
                .for_each(|question| self.hint(&question.label(), &question.command(), "--data JSON"));
        } else if questions != self.asked {
            self.ask(questions);
        }
        Ok(())
    }

    async fn attend_task(&mut self, name: &str) -> Result<()> {
        if self.tasks.insert(name.to_owned()) {
            let queues: Vec<_> = self.client.task_queues().try_collect().await?;
            if !queues.iter().any(|queue| queue.task == name && !queue.workers.is_empty()) {
                self.hint(
                    &format!("task {}", plain(name)),
                    &format!("worker {}", shell_word(name)),
                    "-- PROGRAM",
                );
            }
        }
        Ok(())
    }

    fn hint(&mut self, what: &str, command: &str, ending: &str) {
        if self.hints.insert(command.to_owned()) {
            terminal::note(format!(
                "waiting for {what}: tassel {command} --address {} {ending}",
                self.address
            ));
        }
    }

    fn ask(&mut self, questions: Vec<Question>) {
        if !self.asked.is_empty() {
            terminal::note("");
        }
        match questions.as_slice() {
            [] => {}
            [question] => terminal::prompt(&format!("{}> ", question.label())),
            _ => {
                for (index, question) in questions.iter().enumerate() {
                    terminal::note(format!("  {}  {}", index + 1, question.label()));
                }
                terminal::prompt("number or name, then data> ");
            }
        }
        self.asked = questions;
    }

    /// Waits for a line while a question is open. Safe to cancel.
    pub async fn typed_line(&mut self) -> Option<String> {
        if self.asked.is_empty() {
            return std::future::pending().await;
        }
        let line = self.reading.get_or_insert_with(|| tokio::spawn(terminal::read_line())).await;
        self.reading = None;
        line.ok().flatten()
    }

    /// Delivers a typed line. After the end of the input, hints take the place of questions.
    pub async fn answer(&mut self, line: Option<String>) -> Result<()> {
        let asked = std::mem::take(&mut self.asked);
        let Some(line) = line else {
            self.can_ask = false;
            terminal::note("");
            return Ok(());
        };
        let Some((question, text)) = choose(&asked, &line) else {
            terminal::note("start with one of the numbers or names");
            return Ok(());
        };
        let (data, instance) = (data(text)?, self.client.instance(&question.instance_id));
        let delivered = match &question.key {
            Some(key) => self.client.publish(&question.name, key, &data).await.map(drop),
            None if question.is_bookmark => instance.resume(&question.name, &data).await.map(drop),
            None => instance.send(&question.name, &data).await.map(drop),
        };
        // The wait may have ended meanwhile, which is no reason to stop the workflow.
        if let Err(error) = delivered {
            terminal::error(&error.to_string());
        }
        Ok(())
    }
}

fn choose<'a>(asked: &'a [Question], line: &'a str) -> Option<(&'a Question, &'a str)> {
    if let [only] = asked {
        return Some((only, line));
    }
    let (word, rest) = line.trim_start().split_once(' ').unwrap_or((line.trim(), ""));
    let numbered = word.parse::<usize>().ok().and_then(|number| asked.get(number.checked_sub(1)?));
    Some((numbered.or_else(|| asked.iter().find(|question| question.name == word))?, rest))
}

/// JSON, or else plain text.
fn data(typed: &str) -> Result<Json> {
    Ok(arguments::compact(typed).or_else(|_| serde_json::value::to_raw_value(typed))?)
}

#[test]
fn a_line_picks_its_question_and_is_json_or_text() {
    let question =
        |name: &str| Question { name: name.into(), key: None, is_bookmark: false, instance_id: "i".into() };
    let asked = [question("approve"), question("reject")];
    let read =
        |asked, line| choose(asked, line).map(|(to, text)| format!("{} {}", to.name, data(text).unwrap()));
    assert_eq!(read(&asked[..1], "2 apples").unwrap(), r#"approve "2 apples""#);
    assert_eq!(read(&asked, "2 [1, 2]").unwrap(), "reject [1,2]");
    assert_eq!(read(&asked, "approve yes").unwrap(), r#"approve "yes""#);
    assert_eq!(read(&asked, "0 yes"), None);
}
