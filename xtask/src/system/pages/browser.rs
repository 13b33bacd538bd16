//! Headless Chromium, driven over the DevTools pipe.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::{env, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::checkout::{Folder, Result, ensure};
use crate::system::process::{Process, TIMEOUT, eventually};

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
];

/// Widths in pixels. The last is that of A4 within the margins of the style sheet.
const SCREEN: u32 = 1360;
const PHONE: u32 = 390;
const PAPER: u32 = 703;

/// Nothing lies beyond the page or its card, and no box hides a part of itself. Only the words at a chart may be cut short.
const IS_WHOLE: &str = "document.documentElement.scrollWidth <= innerWidth &&
    all('body *:not(svg *, .plot, .plot *, .charts figcaption *, .charts .key *)').every((it) =>
        it.getBoundingClientRect().right <= (it.closest('.card') ?? document.body).getBoundingClientRect().right + 1 &&
        (getComputedStyle(it).overflow == 'visible' || it.matches('input') ||
            it.scrollWidth <= it.clientWidth + 1 && it.scrollHeight <= it.clientHeight + 1))";

pub struct Browser {
    process: Process,
    requests: ChildStdin,
    messages: Receiver<Value>,
    folder: Folder,
    session: Option<String>,
    calls: u64,
    /// What has happened since the last look.
    events: Vec<Value>,
}

impl Browser {
    /// Its profile, its log and the screenshots go to `folder`.
    pub fn start(folder: &Path) -> Result<Self> {
        // It reads descriptor 3 and writes 4. As root it starts only without its sandbox.
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 0<&- 1>&2"#]);
        command.arg(env::var_os("CHROMIUM").unwrap_or("chromium".into())).args(FLAGS);
        command.arg(format!("--user-data-dir={}", folder.join("profile").display()));
        command.args((fs::metadata("/proc/self")?.uid() == 0).then_some("--no-sandbox"));
        command.stdin(Stdio::piped()).stderr(File::create(folder.join("chromium.log"))?);
        let mut process = Process(command.stdout(Stdio::piped()).spawn()?);
        let (requests, replies) = process.0.stdin.take().zip(process.0.stdout.take()).ok_or("no pipes")?;
        let (sender, messages) = channel();
        thread::spawn(move || {
            let messages =
                BufReader::new(replies).split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            messages.map(|message| sender.send(message)).take_while(|sent| sent.is_ok()).count()
        });
        let (folder, events) = (Folder(folder.into()), Vec::new());
        let mut browser = Self { process, requests, messages, folder, session: None, calls: 0, events };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" })).map_err(|error| {
            format!("Chromium does not start ({error}); install `chromium`, or give its path as CHROMIUM")
        })?;
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true }))?;
        browser.session = attached["sessionId"].as_str().map(Into::into);
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}))?;
        }
        browser.resize(SCREEN)?;
        Ok(browser)
    }

    fn resize(&mut self, width: u32) -> Result<()> {
        let screen = json!({ "width": width, "height": 1600, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen).map(drop)
    }

    fn call(&mut self, method: &str, parameters: Value) -> Result<Value> {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            request["sessionId"] = session.as_str().into();
        }
        self.requests.write_all(format!("{request}\0").as_bytes())?;
        loop {
            let mut message = self.messages.recv_timeout(TIMEOUT)?;
            ensure(message["method"] != "Page.javascriptDialogOpening", "a name was run as a script")?;
            if message["id"] == self.calls {
                ensure(message["error"].is_null(), format!("{method}: {}", message["error"]))?;
                return Ok(message["result"].take());
            }
            self.events.push(message);
        }
    }

    /// Forgets what the page before it has done.
    pub fn open(&mut self, url: &str) -> Result<()> {
        for url in ["about:blank", url] {
            self.events.clear();
            self.call("Page.navigate", json!({ "url": url }))?;
            self.expect(&format!("location.href == {} && document.readyState == 'complete'", json!(url)))?;
        }
        Ok(())
    }

    /// Waits until a JavaScript condition holds. In it, `all` and `texts` take a CSS selector.
    pub fn expect(&mut self, condition: &str) -> Result<()> {
        let expression = format!(
            "{{ const all = (selector) => [...document.querySelectorAll(selector)];
                const texts = (selector) => all(selector).map((element) => element.textContent);
                Boolean({condition}) }}"
        );
        let request = json!({ "expression": expression, "silent": true });
        eventually(condition, || {
            Ok(self.call("Runtime.evaluate", request.clone())?["result"]["value"] == true)
        })
        .map_err(|error| {
            let _ = self.save("Page.captureScreenshot", json!({}), "failed.png");
            format!("{error}\n{}", self.complaints().join("\n")).into()
        })
    }

    /// Waits until an element that `selector` finds has all of `text` as its own.
    pub fn expect_text(&mut self, selector: &str, text: &str) -> Result<()> {
        self.expect(&format!("texts({}).some((text) => text.includes({}))", json!(selector), json!(text)))
    }

    pub fn expect_whole(&mut self) -> Result<()> {
        self.expect(IS_WHOLE)
    }

    /// The names in the graph have to stay readable too. Saves `NAME-phone.png`.
    pub fn expect_whole_on_a_phone(&mut self, name: &str) -> Result<()> {
        self.resize(PHONE)?;
        self.expect(&format!(
            "innerWidth == {PHONE} && {IS_WHOLE} && all('#graph svg')[0].getScreenCTM().a > 0.35"
        ))?;
        self.save("Page.captureScreenshot", json!({}), &format!("{name}-phone.png"))?;
        self.resize(SCREEN)
    }

    /// Saves `NAME.pdf`.
    pub fn expect_whole_on_paper(&mut self, name: &str) -> Result<()> {
        self.save(
            "Page.printToPDF",
            json!({ "paperWidth": 8.27, "paperHeight": 11.69 }),
            &format!("{name}.pdf"),
        )?;
        self.call("Emulation.setEmulatedMedia", json!({ "media": "print" }))?;
        self.resize(PAPER)?;
        self.expect(&format!("innerWidth == {PAPER} && {IS_WHOLE}"))?;
        self.call("Emulation.setEmulatedMedia", json!({ "media": "" }))?;
        self.resize(SCREEN)
    }

    /// Does something with the mouse, at a `share` of the width of the first element that `selector` finds.
    fn mouse(&mut self, selector: &str, share: f64, mut event: Value) -> Result<()> {
        self.expect(&format!("all({}).length", json!(selector)))?;
        let expression =
            format!("document.querySelector({}).getBoundingClientRect().toJSON()", json!(selector));
        let found =
            self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))?;
        let [x, y, width, height] =
            ["x", "y", "width", "height"].map(|key| found["result"]["value"][key].as_f64().unwrap_or(0.0));
        (event["x"], event["y"]) = ((x + share * width).into(), (y + height / 2.0).into());
        self.call("Input.dispatchMouseEvent", event).map(drop)
    }

    pub fn drag(&mut self, selector: &str, [from, to]: [f64; 2]) -> Result<()> {
        for (kind, share, buttons) in
            [("mousePressed", from, 1), ("mouseMoved", to, 1), ("mouseReleased", to, 0)]
        {
            self.mouse(
                selector,
                share,
                json!({ "type": kind, "button": "left", "buttons": buttons, "clickCount": 1 }),
            )?;
        }
        Ok(())
    }

    pub fn click(&mut self, selector: &str) -> Result<()> {
        self.drag(selector, [0.5; 2])
    }

    pub fn wheel(&mut self, selector: &str, share: f64, pixels: f64) -> Result<()> {
        self.mouse(selector, share, json!({ "type": "mouseWheel", "deltaX": 0, "deltaY": pixels }))
    }

    /// In place of what the field has.
    pub fn type_into(&mut self, selector: &str, text: &str) -> Result<()> {
        self.expect(&format!(
            "all({}).map((field) => (field.focus(), field.select())).length",
            json!(selector)
        ))?;
        self.call("Input.insertText", json!({ "text": text })).map(drop)
    }

    fn save(&mut self, method: &str, parameters: Value, file: &str) -> Result<()> {
        let made = self.call(method, parameters)?;
        self.folder
            .write(file, BASE64_STANDARD.decode(made["data"].as_str().ok_or("it has made nothing")?)?)
            .map(drop)
    }

    fn complaints(&self) -> Vec<String> {
        let kinds = ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"];
        let events = self.events.iter().filter(|event| kinds.iter().any(|kind| event["method"] == *kind));
        events.map(Value::to_string).collect()
    }

    /// Saves `NAME.png`. Fails if the console has a message, if a name has become an element, if a part is cut off, or if
    /// the page has asked for a URL that does not start with `origin`.
    pub fn inspect(&mut self, name: &str, origin: &str) -> Result<()> {
        self.save("Page.captureScreenshot", json!({}), &format!("{name}.png"))?;
        self.expect_whole()?;
        self.expect("all('img, u').length == 0")?;
        ensure(self.complaints().is_empty(), format!("{name} complains:\n{}", self.complaints().join("\n")))?;
        let requests = self.events.iter().filter(|event| event["method"] == "Network.requestWillBeSent");
        let urls: Vec<_> = requests.filter_map(|event| event["params"]["request"]["url"].as_str()).collect();
        let is_local =
            !urls.is_empty() && urls.iter().all(|url| url.starts_with(origin) || url.starts_with("data:"));
        ensure(is_local, format!("{name} has asked for {urls:?}"))
    }
}

/// A Chromium that is only killed leaves its temporary files behind.
impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        if self.call("Browser.close", json!({})).is_ok() {
            let _ = eventually("Chromium ends", || Ok(self.process.0.try_wait()?.is_some()));
        }
    }
}
