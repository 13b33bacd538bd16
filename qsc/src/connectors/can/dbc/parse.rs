//! The statements of a DBC file that bear on its frames. All others are passed over.

use std::collections::HashMap;

use qsc_formats::can::Frame;

use super::statements::{Statement, split};
use super::{Database, Encoding, Field, Message, Selector, Signal};
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::sort::Sort;
use crate::units::Span;

/// Of multiplexors within multiplexors.
pub const DEEPEST: usize = 16;
const MOST_MESSAGES: usize = 20_000;
const MOST_SIGNALS: usize = 8192;
/// The identifier of what Vector's editor keeps the signals of no message in.
const NO_MESSAGE: u64 = 0xC000_0000;

const MESSAGE: &str = "write it as in: BO_ 256 Engine: 8 ECU";
const SIGNAL: &str = "write it as in: SG_ Speed : 0|16@1+ (0.125,0) [0|8191] \"rpm\" ECU";
const VALUE_TYPE: &str = "write it as in: SIG_VALTYPE_ 256 Speed : 1;";
const LABELS: &str = "write it as in: VAL_ 256 Gear 0 \"Neutral\" 1 \"First\";";
const SELECTOR: &str = "write it as in: SG_MUL_VAL_ 256 Oil Page 0-0, 4-7;";

/// What a signal's own line says of multiplexing: `M`, `m3` or `m3M`.
#[derive(Clone, Copy, Default)]
struct Role {
    selects: bool,
    page: Option<u64>,
}

/// The value of an attribute.
#[derive(Clone)]
enum Setting {
    Number(f64),
    Text(String),
}

type Settings = HashMap<String, Setting>;

/// A message, with what is settled only when all has been read.
struct Draft {
    message: Message,
    roles: Vec<Role>,
    signals: HashMap<String, usize>,
    settings: Settings,
}

#[derive(Default)]
struct Reader {
    drafts: Vec<Draft>,
    /// By their identifiers as the file spells them. Two messages may share one.
    by_id: HashMap<u64, Vec<usize>>,
    /// Whether the signals that follow are those of the last draft.
    is_in_message: bool,
    unreadable: Vec<Diagnostic>,
    /// The choices of each attribute that has some, the defaults, and those of the whole file.
    choices: HashMap<String, Vec<String>>,
    defaults: Settings,
    settings: Settings,
    tables: HashMap<String, Vec<(i128, String)>>,
}

fn role(statement: &mut Statement) -> Result<Role> {
    let fault = statement.expected("`:`, or a mark of multiplexing such as `M` or `m3`,");
    let Ok(mark) = statement.name() else { return Ok(Role::default()) };
    let page = mark.strip_prefix('m').map(|page| page.trim_end_matches('M').parse());
    match (mark, page) {
        ("M" | "m", _) => Ok(Role { selects: true, page: None }),
        (_, Some(Ok(page))) => Ok(Role { selects: mark.ends_with('M'), page: Some(page) }),
        _ => Err(fault),
    }
}

/// `(A,B)` or `[A|B]`.
fn pair(statement: &mut Statement, [open, between, close]: [char; 3]) -> Result<[f64; 2]> {
    statement.sign(open)?;
    let first = statement.number()?;
    statement.sign(between)?;
    let second = statement.number()?;
    statement.sign(close).map(|()| [first, second])
}

fn signal(statement: &mut Statement, at: Place) -> Result<(Signal, Role)> {
    let (name, role) = (statement.name()?, role(statement)?);
    statement.sign(':')?;
    let start: u16 = statement.count()?;
    statement.sign('|')?;
    let bits: u16 = statement.count()?;
    statement.sign('@')?;
    let field = match () {
        () if statement.has('1') => Field::Intel(start.into()),
        () if statement.has('0') => Field::Motorola(start.into()),
        () => return Err(statement.expected("the byte order, 1 or 0,")),
    };
    let is_signed = statement.has('-') || statement.sign('+').map(|()| false)?;
    let [scale, offset] = pair(statement, ['(', ',', ')'])?;
    if !(scale.is_finite() && offset.is_finite()) {
        return Err(error!(&at, "the factor or the offset of `{name}` is too large"));
    }
    let range = Some(pair(statement, ['[', '|', ']'])?).filter(|[low, high]| low < high);
    let unit = statement.text()?.trim().to_owned();
    // The receivers follow. A further signal among them is on a line that has lost its keyword.
    if statement.pass_to('@') {
        return Err(statement.expected("a receiver, or a line that begins with SG_,"));
    }
    let encoding = if is_signed { Encoding::Signed } else { Encoding::Unsigned };
    Ok((Signal { at, encoding, scale, offset, range, unit, ..Signal::new(name, field, bits.into()) }, role))
}

fn labels(statement: &mut Statement) -> Result<Vec<(i128, String)>> {
    let mut labels = Vec::new();
    while !statement.is_over() && !statement.clone().has(';') {
        let raw = statement.number().or_else(|_| statement.number::<f64>().map(|raw| raw as i128))?;
        labels.push((raw, statement.text()?.replace(char::is_control, " ").trim().into()));
    }
    Ok(labels)
}

fn setting(statement: &mut Statement) -> Result<Setting> {
    statement.number().map(Setting::Number).or_else(|_| statement.text().map(Setting::Text))
}

/// Puts them in order, and joins those that touch.
fn joined(mut ranges: Vec<[u64; 2]>) -> Vec<[u64; 2]> {
    ranges.retain(|[first, last]| first <= last);
    ranges.order_by_key(|range| *range);
    ranges.dedup_by(|next, kept| {
        let touches = next[0] <= kept[1].saturating_add(1);
        kept[1] = if touches { kept[1].max(next[1]) } else { kept[1] };
        touches
    });
    ranges
}

impl Draft {
    fn spoil(&mut self, fault: Diagnostic) {
        self.message.fault.get_or_insert(fault);
    }

    fn add(&mut self, (signal, role): (Signal, Role)) -> Result<()> {
        let (at, name, count) = (&signal.at, &signal.name, self.roles.len());
        if count == MOST_SIGNALS {
            return Err(error!(at, "a message can have {MOST_SIGNALS} signals at most"));
        } else if *self.signals.entry(name.clone()).or_insert(count) != count {
            self.spoil(error!(at, "`{}` has two signals `{name}`", self.message.name).fix("rename one"));
        }
        self.message.signals.push(signal);
        self.roles.push(role);
        Ok(())
    }

    /// Gives its multiplexor to each signal that `SG_MUL_VAL_` has not given one.
    fn select(&mut self) -> Result<()> {
        let selecting = |index: &usize| self.roles[*index].selects;
        let multiplexors: Vec<usize> = (0..self.roles.len()).filter(selecting).collect();
        let outermost: Vec<usize> =
            multiplexors.iter().copied().filter(|&index| self.roles[index].page.is_none()).collect();
        for (index, (signal, role)) in self.message.signals.iter_mut().zip(&self.roles).enumerate() {
            let (Some(page), None) = (role.page, &signal.selector) else { continue };
            let multiplexor = match (&outermost[..], multiplexors.len()) {
                (&[only], 1) => only,
                (&[only], 2) if multiplexors.contains(&index) => only,
                _ => {
                    return Err(error!(
                        &signal.at,
                        "nothing says which signal is the multiplexor of `{}`", signal.name
                    )
                    .fix("mark one signal with M, or name it in a statement SG_MUL_VAL_"));
                }
            };
            signal.selector = Some(Selector { multiplexor, values: vec![[page, page]] });
        }
        let message = &self.message;
        message.signals.iter().find(|signal| message.selectors(signal).len() > DEEPEST).map_or(
            Ok(()),
            |signal| {
                Err(error!(
                    &signal.at,
                    "the multiplexors of `{}` select each other, or are nested too deeply", signal.name
                )
                .fix("mend the statements SG_MUL_VAL_ of its message"))
            },
        )
    }
}

impl Reader {
    fn message(&mut self, statement: &mut Statement, at: Place) -> Result<()> {
        self.is_in_message = false;
        let (spelled, name) = (statement.count::<u64>()?, statement.name()?.to_owned());
        statement.sign(':')?;
        let (length, id) = (statement.count()?, spelled as u32 & !Frame::EXTENDED);
        if spelled == NO_MESSAGE || name == "VECTOR__INDEPENDENT_SIG_MSG" {
            return Ok(());
        } else if spelled > u32::MAX.into() || id > Frame::ID_BITS {
            return Err(error!(&at, "{spelled} is no identifier, even with the flag of an extended one"));
        }
        // Some tools leave the flag out where the number shows it.
        let is_extended = spelled > Frame::STANDARD_BITS.into();
        let message = Message { name, at, id, is_extended, length, ..Message::default() };
        let (roles, signals, settings) = Default::default();
        self.by_id.entry(spelled).or_default().push(self.drafts.len());
        self.drafts.push(Draft { message, roles, signals, settings });
        self.is_in_message = true;
        Ok(())
    }

    /// The drafts that the next token names. Not every tool repeats the flag of an extended identifier.
    fn named(&self, statement: &mut Statement) -> Vec<usize> {
        let Ok(id) = statement.count::<u64>() else { return Vec::new() };
        let found = self.by_id.get(&id).or_else(|| self.by_id.get(&(id ^ u64::from(Frame::EXTENDED))));
        found.map_or(Vec::new(), |drafts| drafts.iter().copied().take(16).collect())
    }

    /// Lets `read` go on after `ID SIGNAL`, with that signal's number. `fix` shows the form of the statement.
    fn about_signal(
        &mut self,
        statement: &mut Statement,
        fix: &str,
        read: impl Fn(&mut Statement, &mut Draft, usize) -> Result<()>,
    ) {
        for draft in self.named(statement) {
            let (draft, mut rest) = (&mut self.drafts[draft], statement.clone());
            let signal = rest.name().map(|name| draft.signals.get(name).copied());
            let done =
                signal.and_then(|signal| signal.map_or(Ok(()), |signal| read(&mut rest, draft, signal)));
            done.unwrap_or_else(|fault| draft.spoil(fault.fix(fix)));
        }
    }

    fn attribute(&mut self, statement: &mut Statement) -> Result<()> {
        let name = statement.text()?;
        let mut rest = statement.clone();
        match rest.name() {
            Ok("BO_") => {
                let (drafts, value) = (self.named(&mut rest), setting(&mut rest)?);
                for draft in drafts {
                    self.drafts[draft].settings.insert(name.clone(), value.clone());
                }
            }
            Ok("SG_") => self.about_signal(&mut rest, "mend the statement", |rest, draft, signal| {
                let signal = &mut draft.message.signals[signal];
                match (&name[..], setting(rest)) {
                    ("SystemSignalLongSymbol", Ok(Setting::Text(long))) if !long.is_empty() => {
                        signal.name = long
                    }
                    ("GenSigStartValue", Ok(Setting::Number(raw))) => signal.initial = Some(raw),
                    _ => {}
                }
                Ok(())
            }),
            _ => _ = self.settings.insert(name, setting(statement)?),
        }
        Ok(())
    }

    /// One that cannot be read is passed over: these bear on no value that is decoded.
    fn definition(&mut self, keyword: &str, statement: &mut Statement) -> Result<()> {
        match keyword {
            "BA_" => self.attribute(statement)?,
            "BA_DEF_DEF_" => _ = self.defaults.insert(statement.text()?, setting(statement)?),
            "VAL_TABLE_" => _ = self.tables.insert(statement.name()?.into(), labels(statement)?),
            "BA_DEF_" => {
                let (_, name, kind) = (statement.name(), statement.text()?, statement.name()?);
                let choices =
                    std::iter::from_fn(|| statement.text().ok().inspect(|_| _ = statement.has(',')));
                self.choices.extend((kind == "ENUM").then(|| (name, choices.collect())));
            }
            _ => {}
        }
        Ok(())
    }

    fn statement(&mut self, statement: &mut Statement) {
        let at = statement.line();
        // The list at the top of the file has each keyword alone.
        let Some(keyword) = statement.name().ok().filter(|_| !statement.is_over()) else { return };
        match keyword {
            "BO_" => {
                self.message(statement, at).unwrap_or_else(|fault| self.unreadable.push(fault.fix(MESSAGE)))
            }
            "SG_" => {
                let Some(draft) = self.drafts.last_mut().filter(|_| self.is_in_message) else { return };
                let added = signal(statement, at).and_then(|signal| draft.add(signal));
                added.unwrap_or_else(|fault| draft.spoil(fault.fix(SIGNAL)));
            }
            "SIG_VALTYPE_" => self.about_signal(statement, VALUE_TYPE, |rest, draft, signal| {
                let (_, signal) = (rest.has(':'), &mut draft.message.signals[signal]);
                match (rest.count()?, signal.bits) {
                    (0, _) => {}
                    (1 | 2, 32 | 64) => signal.encoding = Encoding::Float,
                    _ => {
                        return Err(error!(
                            &at,
                            "a float has 32 bits, with the type 1, or 64, with the type 2"
                        ));
                    }
                }
                Ok(())
            }),
            "VAL_" => {
                let tables = std::mem::take(&mut self.tables);
                self.about_signal(statement, LABELS, |rest, draft, signal| {
                    let table = rest.clone().name().ok().and_then(|name| tables.get(name));
                    draft.message.signals[signal]
                        .labels
                        .extend(table.map_or_else(|| labels(rest), |table| Ok(table.clone()))?);
                    Ok(())
                });
                self.tables = tables;
            }
            "SG_MUL_VAL_" => self.about_signal(statement, SELECTOR, |rest, draft, signal| {
                let unknown = rest.expected("a signal of this message");
                let (multiplexor, mut values) =
                    (*draft.signals.get(rest.name()?).ok_or(unknown)?, Vec::new());
                while values.is_empty() || !rest.is_over() && !rest.has(';') {
                    let first = rest.count()?;
                    values.push([first, if rest.has('-') { rest.count()? } else { first }]);
                    rest.has(',');
                }
                let selector = &mut draft.message.signals[signal].selector;
                values.extend(
                    selector
                        .take()
                        .filter(|old| old.multiplexor == multiplexor)
                        .into_iter()
                        .flat_map(|old| old.values),
                );
                *selector = Some(Selector { multiplexor, values: joined(values) });
                Ok(())
            }),
            _ => _ = self.definition(keyword, statement),
        }
    }

    /// An attribute of `settings` or its default, with a choice by its name.
    fn word(&self, settings: &Settings, name: &str) -> Option<String> {
        match settings.get(name).or(self.defaults.get(name))? {
            Setting::Text(text) => Some(text.clone()),
            Setting::Number(number) => {
                let choice = self.choices.get(name).and_then(|choices| choices.get(*number as usize));
                Some(choice.cloned().unwrap_or_else(|| number.to_string()))
            }
        }
    }

    fn positive(&self, settings: &Settings, name: &str) -> Option<f64> {
        self.word(settings, name)?.trim().parse().ok().filter(|number| (1e-3..1e9).contains(number))
    }

    fn finish(&self, mut draft: Draft) -> Message {
        draft.select().unwrap_or_else(|fault| draft.spoil(fault));
        let Draft { mut message, settings, .. } = draft;
        // Without their definition, the formats go by Vector's numbers.
        let format = self.word(&settings, "VFrameFormat").unwrap_or_default();
        let protocol = self.word(&self.settings, "ProtocolType").unwrap_or_default();
        let is_j1939 = matches!(&format[..], "J1939PG" | "3") || protocol.eq_ignore_ascii_case("J1939");
        message.is_j1939 = message.is_extended && is_j1939;
        message.is_fd =
            format.ends_with("_FD") || ["14", "15"].contains(&&format[..]) || message.length > 8 && !is_j1939;
        message.switches_bitrate = self.word(&settings, "CANFD_BRS").is_none_or(|switches| switches != "0");
        message.cycle =
            self.positive(&settings, "GenMsgCycleTime").map(|millis| Span((millis * 1e6).round() as i64));
        message.name = self
            .word(&settings, "SystemMessageLongSymbol")
            .filter(|name| !name.is_empty())
            .unwrap_or(message.name);
        for signal in message.signals.iter_mut().filter(|signal| (1..=64).contains(&signal.bits)) {
            // A negative value is often spelled as its bits.
            let ([low, high], count) = (signal.raw_range(), 1 << signal.bits);
            let labels =
                std::mem::take(&mut signal.labels).into_iter().filter(|(_, label)| !label.is_empty());
            let labels =
                labels.map(|(raw, label)| (if raw > high && raw < count { raw - count } else { raw }, label));
            signal.labels = labels.filter(|(raw, _)| (low..=high).contains(raw)).collect();
        }
        message
    }
}

pub fn parse(text: &str) -> Result<Database> {
    let mut reader = Reader::default();
    for place in split(text)? {
        let mut statement = Statement::new(text, place);
        reader.statement(&mut statement);
        while statement.pass_semicolon() {
            reader.statement(&mut statement);
        }
        if let Some(Draft { message, .. }) = reader.drafts.get(MOST_MESSAGES) {
            return Err(
                error!(&message.at, "a file can have {MOST_MESSAGES} messages at most").fix("split it")
            );
        }
    }
    let messages = std::mem::take(&mut reader.drafts).into_iter().map(|draft| reader.finish(draft)).collect();
    let bitrate =
        |name| reader.positive(&reader.settings, name).map(|bits| bits as u64).filter(|&bits| bits >= 1000);
    let (bitrate, data_bitrate) = (bitrate("Baudrate"), bitrate("BaudrateCANFD"));
    Ok(Database { messages, unreadable: reader.unreadable, bitrate, data_bitrate })
}
