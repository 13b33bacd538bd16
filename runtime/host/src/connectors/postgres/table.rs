//! Makes the table, or holds the one that is there against the sink's columns.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use qsc_formats::FieldType;

use super::chunk::Column;
use super::connection::{Connection, Error, Row, printable};

/// The columns that the sink adds behind the plan's, with their comments. The compiler keeps a plan from using these names.
const OWN: [(&str, &str); 3] = [
    ("time_ns", "The row's exact timestamp, in nanoseconds"),
    ("qstream_run", "The run that wrote the row. It changes at each start and hand-over."),
    ("qstream_row", "The row's number in its run, from 0"),
];
/// What the server says when another has made the table a moment earlier.
const DUPLICATES: [&str; 3] = ["42P07", "42710", "23505"];

fn own() -> [Column; 3] {
    OWN.map(|(name, _)| Column::new(name, FieldType::Integer(64)))
}

fn definition(column: &Column) -> String {
    format!("{} {}", escape_identifier(&column.name), column.sql_type())
}

/// A column that a table has.
struct Found {
    name: String,
    sql_type: String,
    /// Whether it is NOT NULL, without a default.
    needs_value: bool,
    comment: String,
}

impl Found {
    fn of(row: Row) -> Option<Self> {
        let [name, sql_type, needs_value, comment] = row.try_into().ok()?;
        Some(Self { name, sql_type, needs_value: needs_value == "t", comment })
    }
}

/// Its name as SQL spells it.
pub struct Table<'a>(pub &'a str);

impl Table<'_> {
    /// It takes the lines of a chunk.
    pub fn copy(&self, columns: &[Column]) -> String {
        let names: String =
            columns.iter().map(|column| format!(", {}", escape_identifier(&column.name))).collect();
        format!("COPY {} (\"time\", qstream_run, qstream_row, time_ns{names}) FROM STDIN", self.0)
    }

    /// An index that is unique would have to have all the columns by which a user may partition the table.
    fn creation(&self, columns: &[Column], units: &[&str]) -> String {
        let all: Vec<String> = columns.iter().chain(&own()).map(definition).collect();
        let comments = columns.iter().map(|column| &*column.name).zip(units.iter().copied()).chain(OWN);
        let comments = comments.filter(|(_, comment)| !comment.is_empty()).map(|(name, comment)| {
            format!(
                " COMMENT ON COLUMN {}.{} IS {};",
                self.0,
                escape_identifier(name),
                escape_literal(comment)
            )
        });
        format!(
            "CREATE TABLE {0} (\"time\" timestamptz NOT NULL, {1}); CREATE INDEX ON {0} (\"time\" DESC);{2}",
            self.0,
            all.join(", "),
            String::from_iter(comments)
        )
    }

    fn addition(&self, columns: &[&Column]) -> String {
        let added = columns.iter().map(|column| format!("ADD IF NOT EXISTS {}", definition(column)));
        format!("ALTER TABLE {} {};", self.0, Vec::from_iter(added).join(", "))
    }

    /// None if there is no such table.
    fn columns(&self, connection: &mut Connection) -> Result<Vec<Found>, Error> {
        let rows = connection.query(&format!(
            "SELECT attname, format_type(atttypid, atttypmod), attnotnull AND NOT atthasdef AND attidentity = '', \
             col_description(attrelid, attnum) FROM pg_catalog.pg_attribute \
             WHERE attrelid = to_regclass({}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            escape_literal(self.0)
        ))?;
        Ok(rows.into_iter().filter_map(Found::of).collect())
    }

    /// What keeps a table with the columns `found` from taking rows of `columns`.
    fn differences(&self, columns: &[Column], found: &[Found]) -> Vec<String> {
        let (time, own, mut differences) = ([Column::time()], own(), Vec::new());
        for Found { name, sql_type, needs_value, .. } in found {
            match time.iter().chain(columns).chain(&own).find(|column| column.name == *name) {
                Some(column) if !column.fits(sql_type) => differences.push(printable(&format!(
                    "its column `{name}` is {sql_type}, where the sink needs {}",
                    column.sql_type()
                ))),
                None if *needs_value => differences.push(printable(&format!(
                    "its column `{name}` is NOT NULL without a default, and the sink has no value for it"
                ))),
                _ => {}
            }
        }
        if let lacking @ [_, ..] = &lacking(time.iter().chain(columns), found)[..] {
            let names = Vec::from_iter(lacking.iter().map(|column| &*column.name)).join("`, `");
            differences.push(format!("it lacks `{names}`, which this adds: {}", self.addition(lacking)));
        }
        differences
    }

    /// Sees to it that the table takes rows of `columns`, or says why it does not. Returns what the user should know.
    pub fn prepare(
        &self,
        connection: &mut Connection,
        columns: &[Column],
        units: &[&str],
    ) -> Result<Vec<String>, Error> {
        let (mut found, mut remarks) = (self.columns(connection)?, Vec::new());
        if found.is_empty() {
            let creation = self.creation(columns, units);
            match connection.query(&creation) {
                Err(error) if !DUPLICATES.contains(&&*error.code) => {
                    let error = Error { text: format!("the table cannot be made: {}", error.text), ..error };
                    return Err(
                        error.unless_allowed(|| format!("grant CREATE on its schema, or run: {creation}"))
                    );
                }
                _ => found = self.columns(connection)?,
            }
        }
        if let differences @ [_, ..] = &self.differences(columns, &found)[..] {
            let differences = differences.join("; ");
            return Err(
                format!("the table differs, so change it or name another `table`: {differences}").into()
            );
        }
        if let lacking @ [_, ..] = &lacking(&own(), &found)[..] {
            let addition = self.addition(lacking);
            // While it waits for its lock, so do all who read the table.
            let added = connection.query(&format!("BEGIN; SET LOCAL lock_timeout = '1s'; {addition} COMMIT"));
            added.map_err(|error| {
                error.unless_allowed(|| format!("the sink needs columns of its own, so run: {addition}"))
            })?;
            remarks.push(format!("the sink has added the columns by which it repeats no row: {addition}"));
        }
        // Without this right, the first outage would be the one to tell.
        let reading = format!("SELECT \"time\", qstream_run, qstream_row FROM {} LIMIT 0", self.0);
        connection.query(&reading).map_err(|error| self.explain(error))?;
        for (column, unit) in columns.iter().zip(units).filter(|(_, unit)| !unit.is_empty()) {
            let is_other_unit =
                |comment: &str| !comment.is_empty() && !comment.contains(' ') && comment != *unit;
            let other = found.iter().find(|other| other.name == column.name && is_other_unit(&other.comment));
            remarks.extend(other.map(|Found { name, comment, .. }| {
                printable(&format!("`{name}` is in {unit}, and the table's comment on it says {comment}"))
            }));
        }
        Ok(remarks)
    }

    /// Adds the rights that the sink needs to an error about one.
    pub fn explain(&self, error: Error) -> Error {
        error.unless_allowed(|| format!("grant its user SELECT and INSERT on {}", self.0))
    }
}

fn lacking<'a>(columns: impl IntoIterator<Item = &'a Column>, found: &[Found]) -> Vec<&'a Column> {
    columns.into_iter().filter(|column| found.iter().all(|other| other.name != column.name)).collect()
}
