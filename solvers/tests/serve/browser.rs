//! Headless Chromium with one tab at a time, driven over a pipe by its DevTools protocol: JSON messages that end in NUL.

use crate::service::eventually;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage";

pub struct Browser {
    process: Child,
    messages: BufReader<ChildStdout>,
    folder: TempDir,
    session: Option<String>,
    last_id: u64,
    /// Uncaught exceptions, and what the content security policy blocked.
    pub faults: Vec<Value>,
    /// Every address that the page has asked for.
    pub fetched: Vec<String>,
}

impl Browser {
    /// `None`, with a note, where there is no Chromium. CI must have it.
    pub fn start() -> Option<Self> {
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
        let places = |name| folders.iter().map(move |folder| folder.join(name));
        let found = ["chromium", "chromium-browser", "google-chrome"]
            .into_iter()
            .flat_map(places)
            .find(|path| path.is_file());
        let Some(program) = found else {
            assert!(std::env::var_os("CI").is_none(), "CI needs Chromium");
            eprintln!("skipped the page: Chromium is not installed");
            return None;
        };
        let folder = tempfile::tempdir().unwrap();
        // It reads commands from descriptor 3 and answers on 4. As root it does not start with its sandbox.
        let script = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
        let mut command = Command::new("sh");
        command.args(["-c", script, "sh"]).arg(program).args(FLAGS.split_whitespace());
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            messages,
            folder,
            session: None,
            last_id: 0,
            faults: Vec::new(),
            fetched: Vec::new(),
        };

        browser.call(
            "Browser.setDownloadBehavior",
            json!({ "behavior": "allow", "downloadPath": browser.downloads() }),
        );
        browser.new_tab();
        Some(browser)
    }

    /// Opens a tab in a window of its own, to which all that follows goes. Earlier ones stay open and in view.
    pub fn new_tab(&mut self) {
        self.session = None;
        let tab = self.call("Target.createTarget", json!({ "url": "about:blank", "newWindow": true }));
        let attached =
            self.call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true }));
        self.session = attached["sessionId"].as_str().map(Into::into);
        for method in ["Runtime.enable", "Log.enable", "Network.enable"] {
            self.call(method, json!({}));
        }
    }

    pub fn downloads(&self) -> PathBuf {
        self.folder.path().join("downloads")
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = json!(session);
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.messages.read_until(0, &mut bytes).unwrap();
            let message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has quit")).unwrap();
            let news = &message["params"];
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            } else if message["method"] == "Runtime.exceptionThrown" || news["entry"]["source"] == "security"
            {
                self.faults.push(news.clone());
            } else if message["method"] == "Network.requestWillBeSent" {
                self.fetched.extend(news["request"]["url"].as_str().map(Into::into));
            }
        }
    }

    /// Null if the script throws.
    pub fn evaluate(&mut self, script: &str) -> Value {
        let script = format!("{{ const $ = (selector) => document.querySelector(selector); {script} }}");
        self.call("Runtime.evaluate", json!({ "expression": script, "returnByValue": true }))["result"]["value"].clone()
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        eventually(condition, || {
            assert_eq!(self.faults, [Value::Null; 0]);
            (self.evaluate(condition) == true).then_some(())
        });
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = if key == "Tab" { (9, "") } else { (13, "\r") };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
            );
        }
    }

    /// Presses Tab until the focus is on what `selector` matches.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str) {
        let arrived = (0..100).any(|_| {
            self.evaluate(&format!("document.activeElement.matches({selector:?})")) == true || {
                self.press("Tab");
                false
            }
        });
        assert!(arrived, "the keyboard does not reach {selector}");
    }

    /// Replaces the text of a field.
    #[track_caller]
    pub fn type_in(&mut self, selector: &str, text: &str) {
        self.tab_to(selector);
        self.evaluate("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }
}

impl Drop for Browser {
    /// It quits once its pipe is closed.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}
