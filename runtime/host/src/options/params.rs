//! `--param` and `--params`.

use std::path::Path;

use super::toml;
use crate::console::Failure;
use crate::plan::{Param, Plan, Setting};

impl Param {
    fn admits(&self, value: Setting) -> bool {
        let is_within = |number: &f64| self.limits.is_none_or(|[low, high]| (low..=high).contains(number));
        match value {
            Setting::Int(whole) => is_within(&(whole as f64)),
            Setting::Float(float) => is_within(&float),
            Setting::List(items) => items.iter().all(is_within),
            Setting::Bool(_) | Setting::Text(_) => true,
        }
    }

    /// Takes `given` if it has the type of the plan's value, and is within its limits. `spelled` is how it was written.
    pub(crate) fn set(&mut self, given: Option<Setting>, spelled: &str) -> Result<(), String> {
        use Setting::*;
        let wanted = match (self.value, given) {
            (Float(_), Some(Int(whole))) => return self.set(Some(Float(whole as f64)), spelled),
            (List(default), Some(List(given))) if default.len() != given.len() => {
                format!("a list of {} numbers", default.len())
            }
            (default, Some(given)) if std::mem::discriminant(&default) == std::mem::discriminant(&given) => {
                if self.admits(given) {
                    self.value = given;
                    return Ok(());
                }
                self.range().unwrap_or_default()
            }
            (Bool(_), _) => "true or false".into(),
            (Int(default), Some(Float(_))) => {
                format!("a whole number (with {default}.0 in the plan it would take any)")
            }
            (Int(_), _) => "a whole number".into(),
            (Float(_), _) => "a number with a decimal point, not a comma, and without a unit".into(),
            (Text(_), _) => "text in quotes".into(),
            (List(default), _) => format!("a list of {} numbers, such as {}", default.len(), self.value),
        };
        Err(format!("the parameter `{}` has to be {wanted}, not `{spelled}`", self.name))
    }
}

fn find<'a>(params: &'a mut [Param], name: &str) -> Result<&'a mut Param, String> {
    let Some(index) = params.iter().position(|param| param.name == name) else {
        let names: Vec<&str> = params.iter().map(|param| param.name).collect();
        let known = match names.iter().find(|other| other.eq_ignore_ascii_case(name)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "it has no [params]".into(),
            None if names.len() > 12 => "--help lists them".into(),
            None => format!("it has {}", names.join(", ")),
        };
        return Err(format!("the plan has no parameter `{name}`; {known}"));
    };
    Ok(&mut params[index])
}

/// Sets the parameter of `NAME=VALUE`, in which text needs no quotes.
pub fn assign<'a>(params: &'a mut [Param], assignment: &str) -> Result<&'a Param, String> {
    let (name, spelled) = assignment
        .split_once('=')
        .ok_or_else(|| format!("give a parameter as NAME=VALUE, not `{assignment}`"))?;
    let param = find(params, name.trim())?;
    let value = match param.value {
        Setting::Text(_) => Some(Setting::Text(spelled.to_owned().leak())),
        _ => toml::value(spelled),
    };
    param.set(value, spelled).map(|()| &*param)
}

/// The parameters of `plan` under the `files` of `--params` in turn, and then the `flags` of `--param`. Also
/// the names in those flags.
pub fn resolve(
    plan: &Plan,
    files: &[impl AsRef<Path>],
    flags: &[String],
) -> Result<(Vec<Param>, Vec<&'static str>), Failure> {
    let mut params = plan.params.to_vec();
    for path in files.iter().map(AsRef::as_ref) {
        let text = toml::read(path)
            .map_err(|why| Failure::Usage(format!("cannot read {}: {why}", path.display())))?;
        toml::each(&text, |name, value, spelled| find(&mut params, name)?.set(value, spelled))
            .map_err(|(line, why)| Failure::Usage(format!("{}: line {line}: {why}", path.display())))?;
    }
    let flagged = flags.iter().map(|flag| assign(&mut params, flag).map(|param| param.name));
    let flagged = flagged.collect::<Result<_, _>>().map_err(Failure::Usage)?;
    Ok((params, flagged))
}
