//! What a library shows its program: ports and tasks, under names that Rust and C both take.

use proc_macro2::Ident;

use crate::admit::task_names;
use crate::analysis::Analysis;
use crate::emit::package_name;
use crate::expr::Column;
use crate::ir::{InLibrary, Site, StepId};
use crate::plan::Type;
use crate::rust::{Layout, Taken, camel, ident, snake};

/// Words of C and C++, and macros in lower case that their compilers and usual headers define.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl complex concept const_cast consteval constexpr constinit decltype \
    default delete double dynamic_cast errno explicit export float friend goto i386 imaginary inline int int16_t int32_t \
    int64_t linux long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected \
    public register reinterpret_cast requires restrict short signed sizeof static_assert static_cast stderr stdin stdout \
    switch template this thread_local throw typedef typeid typename typeof_unqual union unix unsigned using void volatile \
    wchar_t xor xor_eq";

pub struct Interface {
    /// The name of the crate in Rust, with which each name in C begins.
    pub prefix: String,
    pub sources: Vec<Port>,
    pub sinks: Vec<Port>,
    /// In the order of the schedule.
    pub tasks: Vec<Task>,
}

pub struct Port {
    pub step: StepId,
    /// As the plan has it.
    pub title: String,
    /// Its field in `Sources` or `Sinks`, and the end of its functions' names.
    pub name: Ident,
    /// Its struct in Rust, and in C without the prefix.
    pub ty: Ident,
    pub c_ty: String,
    /// Whether a source's tuples come with their timestamps.
    pub is_timed: bool,
    pub columns: Vec<Column>,
    pub fields: Layout,
    /// For each holder of `fields`, the field that says whether a sink's integer or bool is NULL.
    pub null_flags: Vec<Option<Ident>>,
}

pub struct Task {
    pub title: String,
    pub name: Ident,
    /// From 1 for the lowest.
    pub priority: usize,
}

fn plain(text: &str, fallback: &str) -> String {
    let name = snake(text, fallback);
    if RESERVED.split(' ').any(|word| word == name) { name + "_" } else { name }
}

/// Whether its NULL is no value of its own type.
pub fn needs_flag(ty: Type) -> bool {
    ty.is_integer() || ty == Type::Bool
}

impl Port {
    fn new(site: Site, [names, types, c_types]: &mut [Taken; 3]) -> Self {
        let (title, is_sink) = (site.node().name.clone(), site.step().is_sink());
        let columns = site.row().schema.0.clone();
        let mut taken = Taken::of(if is_sink { &["time_ns", "is_gap"] } else { &[] });
        let field = |column: &Column| {
            (plain(&column.name, "column"), Some((column.ty.to_string(), column.unit.clone())))
        };
        let fields = Layout::new(columns.iter().map(field), &mut taken);
        let null_flags = fields.holders.iter().map(|holder| {
            let name = format!("{}_is_null", holder.name.to_string().trim_end_matches('_'));
            (is_sink && needs_flag(columns[holder.members[0]].ty)).then(|| taken.ident(&name))
        });
        let (name, ending) = (names.ident(&snake(&title, "port")), if is_sink { "result" } else { "tuple" });
        let stem = name.to_string().trim_end_matches('_').to_owned();
        Self {
            step: site.id,
            ty: ident(&types.unique(&camel(&format!("{stem} {ending}")), "")),
            c_ty: c_types.unique(&format!("{stem}_{ending}"), "_") + "_t",
            is_timed: site.node().as_source().is_some_and(|source| source.time.is_some()),
            null_flags: null_flags.collect(),
            name,
            title,
            columns,
            fields,
        }
    }

    /// The type of the members of each field.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.fields.holders.iter().map(|holder| self.columns[holder.members[0]].ty)
    }

    /// What a comment says of each field, unless its name says all.
    pub fn descriptions(&self) -> impl Iterator<Item = Option<String>> {
        self.fields.holders.iter().map(|holder| {
            let columns = Vec::from_iter(holder.members.iter().map(|&member| &self.columns[member]));
            let names = Vec::from_iter(columns.iter().map(|column| format!("`{}`", column.name)));
            let unit = columns[0].unit.as_ref().map(|unit| format!(", in {unit}"));
            (unit.is_some() || holder.name != columns[0].name)
                .then(|| format!("{}{}.", names.join(", "), unit.unwrap_or_default()))
        })
    }
}

impl Interface {
    pub fn new(name: &str, analysis: &Analysis) -> Self {
        let is_port = |site: &Site| {
            site.step().connector(site.query).and_then(|connector| connector.in_library())
                == Some(InLibrary::Port)
        };
        let mut taken = <[Taken; 3]>::default();
        let mut ports = |are_sinks: bool| {
            taken[0] = Taken::default();
            let sites = analysis.sites().filter(is_port).filter(|site| site.step().is_sink() == are_sinks);
            Vec::from_iter(sites.map(|site| Port::new(site, &mut taken)))
        };
        let (sources, sinks, schedule) = (ports(false), ports(true), &analysis.schedule);
        let levels = std::collections::BTreeSet::from_iter(schedule.tasks.iter().map(|task| task.priority));
        let mut names = Taken::default();
        let tasks =
            task_names(&analysis.query, schedule).into_iter().zip(&schedule.tasks).map(|(title, task)| {
                Task {
                    name: names.ident(&snake(&title, "task")),
                    priority: levels.range(..=task.priority).count(),
                    title,
                }
            });
        Self { prefix: package_name(name).replace('-', "_"), sources, sinks, tasks: tasks.collect() }
    }

    pub fn header_path(&self) -> String {
        format!("include/{}.h", self.prefix)
    }

    /// The name of a function in C, such as `rig_push_force`.
    pub fn function(&self, verb: &str, name: &Ident) -> String {
        format!("{}_{verb}_{name}", self.prefix)
    }

    pub fn port_of(&self, step: StepId) -> Option<&Port> {
        self.sources.iter().chain(&self.sinks).find(|port| port.step == step)
    }
}
