use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::bounded;

/// An HTTP request, made with `curl` as people would.
#[derive(Clone)]
#[must_use]
pub struct Curl {
    arguments: Vec<String>,
    body: Vec<u8>,
}

#[derive(Debug)]
pub struct Answer {
    /// 0 if there was no answer.
    pub status: u16,
    pub version: String,
    pub text: String,
}

impl Curl {
    pub fn get(url: impl Into<String>) -> Self {
        Self { arguments: vec![url.into()], body: Vec::new() }
    }

    /// Posts the bytes as a form, unless a header says otherwise.
    pub fn post_form(url: impl Into<String>, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::get(url) }.args(["--data-binary", "@-"])
    }

    pub fn post(url: impl Into<String>, json: impl Into<Vec<u8>>) -> Self {
        Self::post_form(url, json).header("content-type: application/json")
    }

    pub fn header(self, header: &str) -> Self {
        self.args(["--header", header])
    }

    pub fn token(self, token: &str) -> Self {
        self.header(&format!("authorization: Bearer {token}"))
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub async fn send(self) -> Answer {
        let mut curl = tokio::process::Command::new("curl")
            .args(["--disable", "--silent", "--globoff", "--noproxy", "*"])
            .args(["--write-out", "\n%{http_version}\n%{http_code}"])
            .args(self.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        curl.stdin.take().unwrap().write_all(&self.body).await.unwrap();
        let output =
            String::from_utf8(bounded("curl ends", curl.wait_with_output()).await.unwrap().stdout).unwrap();
        let [status, version, text] = Vec::from_iter(output.rsplitn(3, '\n')).try_into().unwrap();
        Answer { status: status.parse().unwrap(), version: version.to_owned(), text: text.to_owned() }
    }

    /// Expects 200, and returns the body.
    pub async fn json(self) -> Value {
        let answer = self.send().await;
        assert_eq!(answer.status, 200, "{answer:?}");
        serde_json::from_str(&answer.text).unwrap()
    }

    /// Expects an error with this status and code, whose message has these words.
    pub async fn refused(self, status: u16, code: &str, words: &str) {
        let answer = self.send().await;
        let error: Value = serde_json::from_str(&answer.text).unwrap_or_else(|_| panic!("{answer:?}"));
        assert_eq!((answer.status, error["code"].as_str()), (status, Some(code)), "{answer:?}");
        assert!(error["message"].as_str().unwrap().contains(words), "no `{words}` in {answer:?}");
    }
}
