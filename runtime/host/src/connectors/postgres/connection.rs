//! Statements on a blocking stream, with the messages of `postgres-protocol`.

use std::io::{self, ErrorKind};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{ErrorResponseBody, Header, Message};
use postgres_protocol::message::frontend;

use super::dial::{Link, broken};

/// No answer to a statement of the sink has a longer message.
const LONGEST: usize = 1 << 20;
const STRANGER: &str = "it does not answer as PostgreSQL does";

/// Why something could not be done.
#[derive(Debug, Default)]
pub struct Error {
    pub text: String,
    /// Where the server has refused it: the SQLSTATE, and the function of its source that did.
    pub code: String,
    pub routine: String,
    pub is_timeout: bool,
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Error {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self { is_timeout: error.kind() == ErrorKind::WouldBlock, ..broken(&error).into() }
    }
}

/// What a server has said, for one line of a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(400).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Error {
    fn of(body: &ErrorResponseBody) -> Self {
        let field = |letter| {
            let found = body.fields().find(|field| Ok(field.type_() == letter)).ok().flatten();
            found.map(|field| printable(&String::from_utf8_lossy(field.value_bytes()))).unwrap_or_default()
        };
        Self { text: field(b'M'), code: field(b'C'), routine: field(b'R'), is_timeout: false }
    }

    /// The same with a `remedy`, if a right is missing.
    pub fn unless_allowed(self, remedy: impl FnOnce() -> String) -> Self {
        if self.code == "42501" {
            Self { text: format!("{}; {}", self.text, remedy()), ..self }
        } else {
            self
        }
    }
}

/// Its cells as text, which is empty for NULL.
pub type Row = Vec<String>;

pub struct Connection {
    pub link: Link,
    input: BytesMut,
}

impl Connection {
    pub fn new(link: Link) -> Self {
        Self { link, input: BytesMut::new() }
    }

    /// Sends the message that `write` makes.
    pub fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<(), Error> {
        let mut output = BytesMut::new();
        write(&mut output).map_err(|error| format!("a name cannot be sent: {error}"))?;
        Ok(self.link.stream.write_all(&output).and_then(|()| self.link.stream.flush())?)
    }

    /// The next message, or the error that it is.
    pub fn receive(&mut self) -> Result<Message, Error> {
        loop {
            let length =
                Header::parse(&self.input).map_err(|_| STRANGER)?.map(|header| header.len() as usize);
            if length > Some(LONGEST) {
                return Err(STRANGER.into());
            }
            match Message::parse(&mut self.input).map_err(|_| STRANGER)? {
                Some(Message::ErrorResponse(body)) => return Err(Error::of(&body)),
                Some(Message::NoticeResponse(_)) => continue,
                Some(message) => return Ok(message),
                None => {}
            }
            let mut block = [0; 8192];
            match self.link.stream.read(&mut block) {
                Ok(0) => return Err(io::Error::from(ErrorKind::UnexpectedEof).into()),
                Ok(length) => self.input.extend_from_slice(&block[..length]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Reads until the server is ready for a statement, or for the data of a `COPY`. Returns the rows of the last statement.
    pub fn results(&mut self) -> Result<Vec<Row>, Error> {
        let (mut rows, mut refusal) = (Vec::new(), None);
        loop {
            match self.receive() {
                Ok(Message::RowDescription(_)) => rows.clear(),
                Ok(Message::DataRow(row)) => {
                    let text =
                        |range| String::from_utf8_lossy(row.buffer().get(range).unwrap_or_default()).into();
                    let cells = row.ranges().map(|range| Ok(range.map_or_else(String::new, text)));
                    rows.push(cells.collect().map_err(|_| STRANGER)?);
                }
                Ok(Message::ReadyForQuery(_) | Message::CopyInResponse(_)) => {
                    return refusal.map_or(Ok(rows), Err);
                }
                Ok(_) => {}
                // After a fatal error, the server closes the connection.
                Err(error) if error.code.is_empty() => return Err(refusal.unwrap_or(error)),
                Err(error) => refusal = Some(error),
            }
        }
    }

    pub fn query(&mut self, statements: &str) -> Result<Vec<Row>, Error> {
        self.send(|output| frontend::query(statements, output))?;
        self.results()
    }

    /// Runs a `COPY … FROM STDIN`, of the text that `next` appends until it returns false.
    pub fn copy(&mut self, statement: &str, mut next: impl FnMut(&mut Vec<u8>) -> bool) -> Result<(), Error> {
        self.query(statement)?;
        let (mut text, mut goes_on) = (Vec::new(), true);
        while goes_on {
            text.clear();
            while goes_on && text.len() < 64 << 10 {
                goes_on = next(&mut text);
            }
            self.send(|output| {
                frontend::CopyData::new(&text[..])?.write(output);
                if !goes_on {
                    frontend::copy_done(output);
                }
                Ok(())
            })?;
        }
        self.results().map(drop)
    }

    /// Spares the server's log a line about a lost client.
    pub fn close(mut self) {
        let _ = self.send(|output| {
            frontend::terminate(output);
            Ok(())
        });
    }
}
