//! A user's name and password, and the files of TLS, which no plan holds and no error quotes.

use crate::plan::Plan;

/// Where the name and the password are.
#[derive(Clone, Copy, Debug)]
pub enum Credentials<'a> {
    File(&'a str),
    Variable(&'a str),
}

/// Paths of PEM files.
#[derive(Clone, Copy)]
pub struct Tls {
    /// `None` trusts the system's authorities.
    pub ca: Option<&'static str>,
    /// The client's certificate, and its key.
    pub identity: Option<[&'static str; 2]>,
}

impl Tls {
    /// As it is with the parameters of `plan`.
    pub fn spelled(self, plan: &Plan) -> Self {
        let spell = |path| &*plan.spell(path).leak();
        Self { ca: self.ca.map(spell), identity: self.identity.map(|paths| paths.map(spell)) }
    }
}

impl Credentials<'_> {
    /// As it is with the parameters of `plan`.
    pub fn spelled(self, plan: &Plan) -> Self {
        if let Self::File(path) = self { Self::File(plan.spell(path).leak()) } else { self }
    }

    /// As they are now.
    pub(crate) fn read(self) -> Result<(String, String), String> {
        let (text, place) = match self {
            Self::File(path) => {
                (std::fs::read_to_string(path).map_err(|error| error.to_string()), path.into())
            }
            Self::Variable(name) => {
                (std::env::var(name).map_err(|_| "it is not set".into()), format!("the variable {name}"))
            }
        };
        let text = text.map_err(|why| format!("cannot read the credentials in {place}: {why}"))?;
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        match text.split_once('\n').or_else(|| text.split_once(':')) {
            Some((user, password))
                if !user.is_empty() && !password.contains('\n') && text.len() <= 65_535 =>
            {
                Ok((user.trim_end_matches('\r').into(), password.into()))
            }
            _ => Err(format!("{place} has to hold USER:PASSWORD, or the two on a line each")),
        }
    }
}
