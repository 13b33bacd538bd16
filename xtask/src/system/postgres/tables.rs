//! The table that the sink makes, those that it finds, and who may write to them.

use super::run::Rig;
use super::server::PASSWORD;
use crate::checkout::{Result, ensure};

const COLUMNS: &str = r#"time|timestamp with time zone|∅
single|real|m'\s
Do"ub\le;|double precision|°C
select|smallint|∅
long|bigint|∅
flag|boolean|∅
é|text|∅
time_ns|bigint|The row's exact timestamp, in nanoseconds"#;
/// The fourth is the marker of a gap.
const ROWS: &str = r#"1969-12-31 23:59:59.999999+00|0.1|0.1|-32768|-9223372036854775808|t|"a\tb\\N"|-1|0
1969-12-31 23:59:59.999999+00|Infinity|-Infinity|32767|9223372036854775807|f|"'); --\r\n\\.\n\"😀"|-1|1
1970-01-01 00:00:00+00|1e-45|5e-324|∅|∅|∅|"\\."|1|2
1970-01-01 00:00:00.01+00|∅|∅|∅|∅|∅|∅|10000001|3
1970-01-01 00:00:00.050001+00|∅|-0|0|0|∅|∅|50001999|4
1970-01-01 00:00:00.050001+00|3.4028235e+38|1.7976931348623157e+308|1|1|t|"x"|50001999|5"#;

/// On the server's socket, and without credentials.
pub fn names_and_values_stay_as_they_are(rig: &Rig) -> Result<()> {
    let mut site = rig.site("odd", "odd", "guest")?;
    (site.table, site.address) = (r#"Line 1.It's "odd"; \"#, rig.server.socket());
    let table = r#""Line 1"."It's ""odd""; \""#;
    site.start(1, "--replay --duration=55ms")?.exits(0)?;
    rig.expect("SELECT count(*) FROM pg_tables WHERE schemaname = 'Line 1'", "0")?;
    site.start(2, "--replay --duration=55ms --send=odd")?.exits(0)?;
    let columns = format!(
        "SELECT attname, atttypid::regtype, col_description(attrelid, attnum) FROM pg_attribute \
         WHERE attrelid = $${table}$$::regclass AND attnum BETWEEN 1 AND 8 ORDER BY attnum"
    );
    rig.expect(&columns, COLUMNS)?;
    let cells = r#"time, single, "Do""ub\le;", "select", long, flag, to_json(é), time_ns, qstream_row"#;
    rig.expect(&format!("SELECT {cells} FROM {table} ORDER BY time_ns, qstream_row"), ROWS)
}

/// It is partitioned by time, as a hypertable is. No row is lost while it is put right.
pub fn a_table_that_differs_is_explained(rig: &Rig) -> Result<()> {
    rig.sql(
        "SET ROLE rig; CREATE TABLE own (id bigserial, time timestamptz, n integer, volts numeric, note text NOT NULL) \
         PARTITION BY RANGE (time); COMMENT ON COLUMN own.volts IS 'mV'",
    )?;
    let site = rig.site("own", "plain", "rig")?;
    let mut run = site.start(1, "")?;
    let addition = r#"ALTER TABLE "own" ADD IF NOT EXISTS "run" integer;"#;
    ["`n` is integer, where the sink needs bigint", "`note` is NOT NULL", addition]
        .into_iter()
        .try_for_each(|words| run.says(words))?;
    rig.expect("SELECT count(*) FROM information_schema.columns WHERE table_name = 'own'", "5")?;
    rig.sql(&format!("ALTER TABLE own ALTER n TYPE bigint, ALTER note SET DEFAULT ''; {addition}"))?;
    ["has added the columns", "`volts` is in V", "no partition"]
        .into_iter()
        .try_for_each(|words| run.says(words))?;
    rig.sql("SET ROLE rig; CREATE TABLE own_rest PARTITION OF own DEFAULT")?;
    run.gains("written").and_then(|()| run.finish())
}

pub fn refused_rows_are_counted(rig: &Rig) -> Result<()> {
    rig.sql(
        "SET ROLE rig; CREATE TABLE picky (time timestamptz, n bigint CHECK (n % 400 <> 7), volts real, run integer, \
         UNIQUE (n) DEFERRABLE INITIALLY DEFERRED); INSERT INTO picky (n) VALUES (500), (501)",
    )?;
    let site = rig.site("picky", "plain", "rig")?;
    let mut run = site.start(1, "--replay --duration=2s --send=plain")?;
    run.exits(3).and_then(|()| run.says("picky_n_check"))?;
    ensure(["written", "refused", "lost"].map(|key| run.count(key)) == [995, 5, 5], run.said())?;
    let missing = "SELECT generate_series(0, 999) EXCEPT ALL SELECT n FROM picky WHERE run = 1 ORDER BY 1";
    rig.expect(missing, "7\n407\n500\n501\n807")
}

/// The messages are followed as they stand.
pub fn missing_rights_are_named(rig: &Rig) -> Result<()> {
    let site = rig.site("granted", "plain", "guest")?;
    site.folder.write("login.secret", "guest:wrong horse")?;
    let mut run = site.start(1, "")?;
    run.says("it refuses the login")?;
    site.folder.write("login.secret", format!("guest:{PASSWORD}"))?;
    run.says("grant CREATE on its schema, or run: ")?;
    rig.sql(
        run.said().lines().find_map(|line| line.split_once("or run: ")).ok_or("there is no statement")?.1,
    )?;
    run.says("grant its user SELECT and INSERT on \"granted\"")?;
    rig.sql("GRANT SELECT, INSERT ON granted TO guest")?;
    run.gains("written").and_then(|()| run.finish())
}

/// The server wants the password of `dated` in the clear.
pub fn the_password_needs_a_checked_server(rig: &Rig) -> Result<()> {
    let (open, secure) = (rig.site("open", "plain", "dated")?, rig.site("secure", "secure", "dated")?);
    open.start(1, "")?.says("it asks for the password in the clear")?;
    secure.folder.write("ca.pem", rig.system.folder.read("other.pem")?)?;
    let mut run = secure.start(1, "")?;
    run.says("certificate")?;
    rig.expect("SELECT count(*) FROM pg_tables WHERE tableowner = 'dated'", "0")?;
    secure.folder.write("ca.pem", rig.system.folder.read("ca.pem")?)?;
    run.gains("written").and_then(|()| run.finish())
}
