//! Random GROUP BY. For DuckDB, a window is a join with the list of its ends.

use super::expr::Type::{Bool, Float, Int, Rounded, Text};
use super::expr::{Form, Scope, Sql, Type, pick};
use super::query::{Generator, Relation, named};
use crate::answers::Ties;

/// An empty window has one row of NULLs in DuckDB's join, which no aggregate may see. `$9` leaves it out.
const AGGREGATES: &[(Form, Type)] = &[
    (("count(*)", Some("count(*) FILTER ($9)"), &[]), Int),
    (("count($0)", Some("count($0) FILTER ($9)"), &[Text]), Int),
    (("count(*) FILTER (WHERE $0)", Some("count(*) FILTER ($9 AND $0)"), &[Bool]), Int),
    (("sum($0)", Some("(sum($0) FILTER ($9))::BIGINT"), &[Int]), Int),
    (("min($0)", Some("min($0) FILTER ($9)"), &[Int]), Int),
    (("sum($0)", Some("sum($0) FILTER ($9)"), &[Float]), Float),
    (("max($0)", Some("max($0) FILTER ($9)"), &[Float]), Float),
    (("min($0) FILTER (WHERE $1)", Some("min($0) FILTER ($9 AND $1)"), &[Float, Bool]), Float),
    (("avg($0)", Some("avg($0) FILTER ($9)"), &[Int]), Rounded),
    (("stddev($0)", Some("stddev($0) FILTER ($9)"), &[Float]), Rounded),
    (("var_samp($0)", Some("var_samp($0) FILTER ($9)"), &[Float]), Rounded),
    (("median($0)", Some("median($0) FILTER ($9)"), &[Float]), Rounded),
    (
        (
            "quantile_cont($0, 0.9) FILTER (WHERE $1)",
            Some("quantile_cont($0, 0.9) FILTER ($9 AND $1)"),
            &[Int, Bool],
        ),
        Rounded,
    ),
];
const OF_ORDERED_ROWS: &[(Form, Type)] = &[
    (("first($0)", Some("first($0 ORDER BY t.seq) FILTER ($9 AND $0 IS NOT NULL)"), &[Int]), Int),
    (("last($0)", Some("last($0 ORDER BY t.seq) FILTER ($9 AND $0 IS NOT NULL)"), &[Float]), Float),
];

impl Generator {
    fn keys(&mut self, scope: &Scope) -> Vec<(Sql, Type)> {
        let mut keys: Vec<(Sql, Type)> = Vec::new();
        for _ in 0..pick(&mut self.rng, &[0, 1, 1, 2]) {
            let key = match scope.key(&mut self.rng) {
                (column, Int) if self.one_in(3) => (Sql::of("($0 % 3)", &[&column]), Int),
                (column, Float) if self.one_in(3) => (Sql::of("($0 > 1)", &[&column]), Bool),
                plain => plain,
            };
            if keys.iter().all(|other| other.0.ours != key.0.ours) {
                keys.push(key);
            }
        }
        keys
    }

    fn aggregates(&mut self, scope: &Scope, ties: Ties) -> Vec<(Sql, Type)> {
        let forms = [AGGREGATES, if ties == Ties::Ordered { OF_ORDERED_ROWS } else { &[] }].concat();
        let integers: Vec<_> = forms.iter().copied().filter(|form| form.1 == Int).collect();
        let call = |index| {
            let (form, ty) = pick(&mut self.rng, if index == 0 { &integers } else { &forms });
            let Sql { ours, duck } = scope.apply(&mut self.rng, form, 1);
            (Sql { ours, duck: duck.replace("$9", "t.ms IS NOT NULL") }, ty)
        };
        (0..3).map(call).collect()
    }

    pub fn grouped(&mut self, depth: u32) -> Relation {
        let input = self.input(depth);
        let has_having = self.one_in(3);
        // In HAVING, a bare name could mean an item of the list.
        let scope = input.scope("t", has_having || self.one_in(2));
        // A WHERE makes events of steps, which a window would else weigh by how long they hold.
        let is_filtered = input.is_step || self.one_in(3);
        let filter = self.clause("WHERE", &scope, is_filtered);
        let (keys, aggregates) = (self.keys(&scope), self.aggregates(&scope, input.ties));
        let results = Scope([&aggregates[..], &keys].concat());
        let having = self.clause("HAVING", &results, has_having);
        let mut items = results.0.clone();
        items.push((results.expression(&mut self.rng, Float, 2), Float));

        let mut rows = Sql::differing("$0 t$1", "(FROM $0 t$1) t", &[&input.sql, &filter]);
        let (mut window, mut extent) = (Sql::differing("time", "t.ms", &[]), input.extent);
        let is_instant = self.one_in(4);
        if !is_instant {
            let slide = pick(&mut self.rng, &[30, 70, 100, 250]);
            let size = if self.one_in(2) { slide } else { pick(&mut self.rng, &[50, 200, 300, 500]) };
            let [slide_sql, size_sql] = [slide, size].map(|ms| Sql::span(&mut self.rng, ms).ours);
            let (kind, arguments) = match size == slide {
                true => ("TUMBLE", format!("(time, {size_sql})")),
                false => ("HOP", format!("(time, {slide_sql}, {size_sql})")),
            };
            window = Sql { ours: format!("{kind}{arguments}"), duck: "stop".into() };
            extent = extent.map(|ms| (ms.div_euclid(slide) + 1) * slide);
            let ([first, last], join) = (extent, if keys.is_empty() { "LEFT JOIN" } else { "JOIN" });
            let placed = if input.has_ends { "t.ms - 0.5" } else { "t.ms" };
            rows.duck = format!(
                "generate_series({first}, {last}, {slide}) ends(stop) {join} {} ON {placed} >= stop - {size} AND {placed} < stop",
                rows.duck
            );
            if self.one_in(4) {
                let start =
                    Sql { ours: format!("{kind}_START{arguments}"), duck: format!("(stop - {size}) / 1000") };
                items.push((start, Rounded));
            }
        }
        let (list, columns) = named(items);
        let is_step = !is_instant && keys.is_empty() && !has_having;
        let groups = Sql::list([window.clone()].into_iter().chain(keys.into_iter().map(|key| key.0)), ", ");
        let sql = Sql::differing(
            "SELECT $0\nFROM $1 GROUP BY $2$3",
            "SELECT $4 AS ms, row_number() OVER (ORDER BY $2) AS seq, $0\nFROM $1 GROUP BY $2$3",
            &[&list, &rows, &groups, &having, &window],
        );
        Relation {
            sql,
            columns,
            ties: Ties::Ordered,
            extent,
            is_step,
            has_ends: !is_instant || input.has_ends,
        }
    }
}
