//! A user's name and password, which no plan holds and no error quotes.

/// Where they are.
#[derive(Clone, Copy, Debug)]
pub enum Credentials<'a> {
    File(&'a str),
    Variable(&'a str),
}

impl Credentials<'_> {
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
