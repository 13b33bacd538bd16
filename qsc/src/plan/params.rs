//! `[params]`: values that the executable's command line can override, and `qsc set` can change.

use std::collections::HashMap;

use super::table::{Table, Value};
use super::{Name, Type, sets};
use crate::diagnostic::{Result, error};

#[derive(Clone, Debug)]
pub struct Param {
    pub name: Name,
    pub value: Setting,
    /// The least and the greatest value of a number, or of each in a list.
    pub limits: Option<[f64; 2]>,
    /// The first key that names it in its text, in words.
    pub named_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<f64>),
}

/// The bytes that an expression has room for at least, whatever the plan's own text is.
const TEXT_ROOM: usize = 64;

impl Setting {
    /// Its type in an expression, or that of a list's items.
    pub fn ty(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::I64,
            Self::Float(_) | Self::List(_) => Type::F64,
            Self::Text(text) => Type::Text(text.len().max(TEXT_ROOM)),
        }
    }
}

fn setting(value: &Value) -> Result<Setting> {
    if let Some(text) = value.as_text() {
        let fits = text.len() <= Type::LONGEST_TEXT && !text.contains('\0');
        let too_long = || value.expected("at most 1,024 bytes of text").fix("shorten it");
        return fits.then(|| Setting::Text(text.into())).ok_or_else(too_long);
    }
    if value.items().is_some_and(|items| !items.is_empty()) {
        return Ok(Setting::List(value.list("numbers", Value::real)?));
    }
    let found = value.flag().ok().map(Setting::Bool).or(value.as_integer().map(Setting::Int));
    found.or(value.real().ok().map(Setting::Float)).ok_or_else(|| {
        let error = value.expected("a number, true or false, text, or a list of numbers");
        error.fix(format!("write its default, such as {} = 120.0", value.key))
    })
}

fn limits(value: &Value) -> Result<[f64; 2]> {
    let pair =
        <[f64; 2]>::try_from(value.list("numbers", Value::real)?).ok().filter(|[low, high]| low <= high);
    pair.ok_or_else(|| {
        value.expected("two numbers, the least first").fix("write them as in limits = [0, 200]")
    })
}

/// The value of a parameter's default, and the limits beside that.
fn declaration<'a>(value: &Value<'a>) -> Result<(Value<'a>, Option<[f64; 2]>)> {
    if !value.is_table() {
        return Ok((value.clone(), None));
    }
    let table = value.table()?;
    table.only(&["default", "limits"])?;
    Ok((table.require("default", "120.0")?.clone(), table.optional("limits", limits)?))
}

fn check_limits(default: &Value, setting: &Setting, [low, high]: [f64; 2]) -> Result<()> {
    let numbers = match setting {
        &Setting::Int(whole) => vec![whole as f64],
        &Setting::Float(float) => vec![float],
        Setting::List(items) => items.clone(),
        Setting::Bool(_) | Setting::Text(_) => {
            return Err(error!(&default.at, "only a number or a list of numbers can have limits")
                .fix("remove `limits`"));
        }
    };
    match numbers.into_iter().find(|number| !(low..=high).contains(number)) {
        Some(number) => Err(error!(&default.at, "{number} is beyond the limits of this parameter")
            .fix(format!("write a value from {low} to {high}, or widen `limits`"))),
        None => Ok(()),
    }
}

pub fn parse(root: &Table) -> Result<Vec<Param>> {
    let table = root.table("params")?;
    // For each member of a set: whether the set is of floats, and its limits.
    let mut of_sets = HashMap::new();
    for set in table.values() {
        let Ok((Some(members), (default, limits))) =
            sets::members(set.key, &set.key_at).and_then(|members| Ok((members, declaration(set)?)))
        else {
            continue;
        };
        let is_of_floats = default.as_integer().is_none() && default.real().is_ok();
        of_sets.extend(members.iter().map(|member| (member.of(set.key), (is_of_floats, limits))));
    }
    let mut params: Vec<Param> = Vec::new();
    for value in table.members()? {
        let name = value.name()?;
        let is_plain = |c: char| c.is_alphanumeric() || c == '_';
        if !name.value.chars().all(is_plain) || name.value.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(error!(&name.at, "`{}` cannot name a parameter", name.value)
                .fix("use letters, digits and underscores, and begin with a letter"));
        }
        if name.value.eq_ignore_ascii_case("time") || name.value == "i" {
            return Err(error!(&name.at, "`{}` has a meaning already", name.value)
                .fix("give the parameter another name"));
        }
        let (default, limits) = declaration(&value)?;
        let (is_of_floats, of_set) = of_sets.get(&name.value).copied().unwrap_or_default();
        let value = match setting(&default)? {
            Setting::Int(whole) if is_of_floats => Setting::Float(whole as f64),
            other => other,
        };
        let limits = limits.or(of_set);
        limits.map_or(Ok(()), |limits| check_limits(&default, &value, limits))?;
        params.push(Param { name, value, limits, named_in: None });
    }
    Ok(params)
}

/// Checks each `{NAME}` in the text under `key` in every source, stream and sink, and notes it in that parameter.
pub fn note_references(root: &Table, params: &mut [Param], key: &str) -> Result<()> {
    for section in ["source", "stream", "sink"] {
        for owner in root.table(section).iter().flat_map(Table::values) {
            let Ok(table) = owner.table() else { continue };
            let parts = ["retain", "spool", "will", "persist"].map(|part| table.table(part).ok());
            for value in parts.iter().flatten().chain([&table]).filter_map(|table| table.get(key)) {
                let user = format!("the `{key}` of the {section} `{}`", owner.key);
                let texts = value.items().unwrap_or_else(|| vec![value.clone()]);
                texts.iter().try_for_each(|text| note_names(text, params, &user))?;
            }
        }
    }
    Ok(())
}

fn note_names(value: &Value, params: &mut [Param], place: &str) -> Result<()> {
    let pieces = value.as_text().unwrap_or_default().split('{').skip(1);
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    for name in pieces.filter_map(|piece| Some(piece.split_once('}')?.0)).filter(is_name) {
        let Some(param) = params.iter_mut().find(|param| param.name.value == name) else {
            let error = error!(&value.at, "there is no parameter `{name}`");
            let error =
                error.suggest(name, "the parameters", params.iter().map(|param| &param.name.value[..]));
            return Err(error.fix("declare it under [params], with its default"));
        };
        param.named_in.get_or_insert(place.into());
    }
    Ok(())
}
