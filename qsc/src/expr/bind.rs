//! Resolves the names of an expression and gives each part its type.

use std::collections::HashMap;

use sqlparser::ast::{self, BinaryOperator, DataType, ExactNumberInfo, Ident, InTarget, Spanned, Value};

use super::coerce::{self, Operand, Yields};
use super::measures::Measure;
use super::{BinaryOp, Column, Expr, Interner, Kind, Schema, parse};
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::plan::{Globals, Param, Precision, Setting, Sql, Type};
use crate::units::{self, Rate};

/// Parts that one expression may have once every `CASE x WHEN` has repeated its `x`.
const MOST_PARTS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Context {
    /// Evaluated for each tuple.
    Row,
    /// Evaluated for each window: columns appear only inside aggregates.
    Window,
    /// The same for each cycle of a machine.
    Cycle,
    /// The same for each transform: columns appear only inside its functions.
    Spectrum,
    /// A simulated column. `key` fixes its random numbers; the source starts at `offset` seconds.
    Signal { key: u64, offset: f64 },
}

pub(super) const HEXADECIMAL: &str = ", and base = 16 if its cells are hexadecimal";

/// The stream whose columns an expression reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub name: &'a str,
    pub schema: &'a Schema,
    pub rate: Rate,
    /// Whether its tuples lie on a clock, with none missing but in a marked gap.
    pub is_regular: bool,
}

/// Binds the expressions of one operator.
pub struct Binder<'a> {
    pub input: Input<'a>,
    /// The columns of the input by their names in lower case.
    namesakes: HashMap<String, Vec<usize>>,
    pub(super) globals: &'a Globals,
    pub context: Context,
    pub spacing: super::Spacing,
    pub precision: Precision,
    /// Whether the tuples of a step have different shares of a window.
    pub weighs_steps: bool,
    /// Whether the operator can keep all values of a window.
    pub may_keep_values: bool,
    /// Those of a window, if it follows pulses.
    pub turns: Option<u64>,
    /// Whether a spectrum is the average of several segments.
    pub averages: bool,
    /// Whether the operator can keep its tuples waiting for later ones.
    pub may_look_ahead: bool,
    /// Whether the temporal functions keep margins, and not only truth.
    pub grades: bool,
    /// Set in a plant: the key of its random numbers. Its entries go before the columns of their names.
    pub plant: Option<u64>,
    /// The operator's earlier entries.
    pub(super) entries: Schema,
    entry_namesakes: HashMap<String, Vec<usize>>,
    /// What the aggregates so far need of each window, and what a spectrum transforms.
    pub measures: Interner<Measure>,
    pub signals: Interner<Expr>,
    /// The name of each recurrence, and its previous value.
    pub(super) recalls: Vec<(String, Expr)>,
    /// The columns of the input whose name an earlier entry has, with another value.
    pub(super) hidden: Vec<usize>,
    pub warnings: Vec<Diagnostic>,
    /// What `{i}` is in the entry that is being bound.
    pub(super) number: Option<String>,
    pub(super) is_in_entry: bool,
    pub(super) inside_aggregate: bool,
    pub(super) randoms: u64,
    pub(super) sql: Option<Sql>,
    depth: usize,
}

impl<'a> Binder<'a> {
    pub fn new(input: Input<'a>, globals: &'a Globals) -> Self {
        let (entries, measures, signals, recalls, warnings, inside_aggregate, randoms, sql, depth) =
            Default::default();
        let mut namesakes = HashMap::<_, Vec<_>>::new();
        for (index, column) in input.schema.0.iter().enumerate() {
            namesakes.entry(column.name.to_lowercase()).or_default().push(index);
        }
        Self {
            input,
            namesakes,
            globals,
            context: Context::Row,
            spacing: super::Spacing::of(&input),
            precision: Precision::Double,
            weighs_steps: false,
            may_keep_values: false,
            turns: None,
            averages: false,
            may_look_ahead: false,
            grades: false,
            plant: None,
            number: None,
            is_in_entry: false,
            entries,
            entry_namesakes: HashMap::new(),
            measures,
            signals,
            recalls,
            hidden: Vec::new(),
            warnings,
            inside_aggregate,
            randoms,
            sql,
            depth,
        }
    }

    pub(super) fn root(&mut self, sql: &Sql) -> Result<Operand> {
        let (sql, operand) = if let Some(resolved) = &sql.resolved {
            self.sql = Some(sql.clone());
            (sql.clone(), self.bind(&resolved.tree)?)
        } else {
            let sql = self.filled(sql, self.number.as_deref())?;
            let tree = parse::parse(&sql)?;
            self.sql = Some(sql.clone());
            // The entries of a plant share one key.
            self.randoms = if self.plant.is_some() { self.randoms } else { 0 };
            (sql, self.bind(&tree)?)
        };
        self.check_states(&operand.expr, &sql).map(|()| self.narrowed_operand(operand))
    }

    pub(super) fn sees_columns(&self) -> bool {
        matches!(self.context, Context::Row | Context::Signal { .. }) || self.inside_aggregate
    }

    pub fn value(&mut self, sql: &Sql) -> Result<Expr> {
        Ok(self.root(sql)?.expr)
    }

    pub fn condition(&mut self, sql: &Sql) -> Result<Expr> {
        let operand = self.root(sql)?;
        truth(operand, || sql.at.clone())
    }

    /// A value for a column of the type `ty`.
    pub fn typed(&mut self, sql: &Sql, ty: Type) -> Result<Expr> {
        let operand = self.root(sql)?;
        if !operand.fits(ty) {
            return Err(error!(&sql.at, "this is {}, but its column is {ty}", operand.expr.ty)
                .fix(format!("give the column type = \"{}\", or change the expression", operand.expr.ty)));
        }
        Ok(operand.to(ty))
    }

    pub(super) fn place(&self, part: &impl Spanned) -> Place {
        self.sql.as_ref().map_or(0..0, |sql| parse::place(sql, part.span()))
    }

    pub(super) fn place_of(&self, name: &Ident) -> Place {
        self.sql.as_ref().map_or(0..0, |sql| parse::place(sql, name.span))
    }

    pub(super) fn error(&self, part: &ast::Expr, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.place(part), message)
    }

    pub(super) fn unsupported(&self, part: &ast::Expr, what: &str) -> Diagnostic {
        self.error(part, format!("{what} is not supported"))
            .fix("docs/reference/expressions.md lists what is")
    }

    pub(super) fn bind(&mut self, part: &ast::Expr) -> Result<Operand> {
        if self.depth == parse::DEEPEST {
            return Err(self.too_large());
        }
        self.depth += 1;
        let operand = self.bind_part(part);
        self.depth -= 1;
        operand.map(|Operand { expr, yields }| Operand { expr: expr.with_room(), yields })
    }

    fn too_large(&self) -> Diagnostic {
        parse::too_large(&self.sql.as_ref().map_or(0..0, |sql| sql.at.clone()))
    }

    fn bind_part(&mut self, part: &ast::Expr) -> Result<Operand> {
        use ast::Expr::*;
        let is_distinct = |sides| Expr::call("is_distinct", 2, sides, Type::Bool);
        let expr = match part {
            Nested(inner) => return self.bind(inner),
            Value(value) => return self.literal(part, &value.value),
            UnaryOp { op, expr } => return self.unary(part, op, expr),
            BinaryOp { left, op, right } => return self.binary(part, left, op, right),
            Function(function) => return self.function(part, function),
            Case { operand, conditions, else_result, .. } => {
                return self.case(part, operand.as_deref(), conditions, else_result.as_deref());
            }
            Identifier(name) => {
                let at = self.place(part);
                return self.resolved(name, &at).unwrap_or_else(|| self.unqualified(name, &at));
            }
            CompoundIdentifier(names) if names.len() == 2 => {
                self.name(Some(&names[0].value), &names[1], &self.place(part))?
            }
            Cast { expr, data_type, format: None, .. } => self.cast(part, expr, data_type)?,
            IsNull(inner) => self.bind(inner)?.expr.absence(),
            IsNotNull(inner) => self.bind(inner)?.expr.presence(),
            IsTrue(inner) | IsNotTrue(inner) | IsFalse(inner) | IsNotFalse(inner) => {
                let sides = vec![self.truth(inner)?, Expr::boolean(matches!(part, IsTrue(_) | IsNotTrue(_)))];
                is_distinct(sides).negated_if(matches!(part, IsTrue(_) | IsFalse(_)))
            }
            IsDistinctFrom(left, right) | IsNotDistinctFrom(left, right) => {
                let sides = self.alike(part, [&**left, right])?.0;
                is_distinct(sides).negated_if(matches!(part, IsNotDistinctFrom(..)))
            }
            Between { expr, negated: not, low, high } => {
                let parts = self.alike(part, [&**expr, low, high])?.0;
                Expr::call("within", 3, parts, Type::Bool).negated_if(*not)
            }
            In { expr, target: InTarget::List(items), negated: not, .. } => {
                let parts = self.alike(part, [&**expr].into_iter().chain(items))?.0;
                Expr::new(Kind::In(parts), Type::Bool).negated_if(*not)
            }
            _ => return Err(self.unsupported(part, &format!("`{part}`"))),
        };
        Ok(expr.into())
    }

    pub(super) fn truth(&mut self, part: &ast::Expr) -> Result<Expr> {
        let operand = self.bind(part)?;
        truth(operand, || self.place(part))
    }

    /// Binds `parts` of `whole`, and brings them to one type.
    pub(super) fn alike<'e>(
        &mut self,
        whole: &ast::Expr,
        parts: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<(Vec<Expr>, Yields)> {
        let operands = parts.into_iter().map(|part| self.bind(part)).collect::<Result<_>>()?;
        self.unify(whole, operands)
    }

    pub(super) fn unify(&self, whole: &ast::Expr, operands: Vec<Operand>) -> Result<(Vec<Expr>, Yields)> {
        let operands: Vec<Operand> = operands.into_iter().map(Operand::without_room).collect();
        let (ty, yields) = coerce::common(&operands).map_err(|[a, b]| {
            let fix = match a.max(b) {
                Type::Text(_) => "use two texts, as in tag = 'high', or two numbers, as in x = 5",
                _ => "convert one, as in CAST(flag AS INTEGER)",
            };
            self.error(whole, format!("{a} and {b} do not go together")).fix(fix)
        })?;
        Ok((operands.into_iter().map(|operand| operand.to(ty)).collect(), yields))
    }

    fn literal(&self, part: &ast::Expr, value: &Value) -> Result<Operand> {
        let expr = match value {
            Value::Null => return Ok(Operand::null()),
            Value::Boolean(truth) => Expr::boolean(*truth),
            Value::Number(digits, false) => {
                let digits = digits.replace('_', "");
                if let Ok(whole) = digits.parse() {
                    return Ok(Operand::integer(whole));
                }
                if let Some(exact) = units::decimal(&digits).filter(|_| !digits.contains(['e', 'E'])) {
                    return Ok(Operand::decimal(exact));
                }
                let float = digits.parse().ok().filter(|float: &f64| float.is_finite());
                let too_large =
                    || self.error(part, "this number is too large").fix("an f64 goes up to 1.79e308");
                Expr::double(float.ok_or_else(too_large)?)
            }
            Value::SingleQuotedString(text) if text.len() <= Type::LONGEST_TEXT && !text.contains('\0') => {
                Expr::leaf(Kind::Text(text.clone()), Type::Text(text.len().max(1)))
            }
            Value::HexStringLiteral(_) => {
                let error = self.error(part, "this is no hexadecimal integer");
                return Err(error.fix("write one such as 0x21A, up to 0x7FFFFFFFFFFFFFFF"));
            }
            _ => return Err(self.unsupported(part, "this literal")),
        };
        Ok(expr.into())
    }

    /// A parameter is the last that a name can be. A float yields to an f32 as a literal does.
    fn unqualified(&mut self, name: &Ident, at: &Place) -> Result<Operand> {
        let found = self.known(None, &name.value, at);
        if let Ok(Some(Expr { kind: Kind::Column(index), .. })) = found {
            self.warn_if_hidden(index, at);
        }
        match (found, self.globals.param(&name.value)) {
            (Ok(Some(other)), param) => {
                self.warnings.extend(param.map(|_| hidden_parameter(&name.value, at)));
                Ok(other.into())
            }
            (_, Some(index)) => self.parameter(index, at),
            (Ok(None), None) => Err(self.unknown(None, &name.value, at)),
            (Err(error), None) => Err(error),
        }
    }

    pub(super) fn parameter(&self, index: usize, at: &Place) -> Result<Operand> {
        let Param { name, value, .. } = &self.globals.params[index];
        if let Setting::List(_) = value {
            return Err(error!(at, "the parameter `{}` is a list", name.value)
                .fix("only `poly` and `interp` take one; for a value for each channel, declare \"gain{0..7}\" = 1.0"));
        }
        let yields = if value.ty() == Type::F64 { Yields::Decimal(None) } else { Yields::Never };
        Ok(Operand { expr: Expr::leaf(Kind::Param(index, name.value.clone(), None), value.ty()), yields })
    }

    pub(super) fn namesakes(&self, name: &str) -> impl Iterator<Item = usize> + Clone {
        self.namesakes.get(&name.to_lowercase()).into_iter().flatten().copied()
    }

    /// The column of the input that an unqualified name means.
    pub(super) fn column(&self, name: &str, at: &Place) -> Result<Option<usize>> {
        self.input.schema.find_among(self.namesakes(name), "", None, name, at)
    }

    pub(super) fn name(&self, input: Option<&str>, name: &Ident, at: &Place) -> Result<Expr> {
        self.known(input, &name.value, at)?.ok_or_else(|| self.unknown(input, &name.value, at))
    }

    /// As in DuckDB, a column of the input goes before an earlier entry of the same name.
    fn known(&self, input: Option<&str>, name: &str, at: &Place) -> Result<Option<Expr>> {
        let Input { name: stream, schema, .. } = self.input;
        let column = match input {
            Some(_) => schema.find(stream, input, name, at)?,
            None => self.column(name, at)?,
        };
        let is_own = || {
            self.entry_namesakes.contains_key(&name.to_lowercase())
                || self.recalls.iter().any(|(known, _)| known.eq_ignore_ascii_case(name))
        };
        let column = column.filter(|_| !(self.plant.is_some() && input.is_none() && is_own()));
        if let Some(index) = column.filter(|_| self.sees_columns()) {
            return Ok(Some(Expr::column(index, &schema.0[index])));
        }
        let time = Expr::leaf(Kind::Time, Type::F64);
        let candidates = self.entry_namesakes.get(&name.to_lowercase()).into_iter().flatten().copied();
        let entry = self.entries.find_among(candidates, "", None, name, at)?;
        let entry = entry.filter(|_| input.is_none() && !self.inside_aggregate);
        let is_exact = entry.is_some_and(|index| self.entries.0[index].name == name);
        let mut recalls = self.recalls.iter();
        let exactly = recalls.clone().find(|(known, _)| known == name);
        let recalled =
            exactly.or(recalls.find(|(known, _)| entry.is_none() && known.eq_ignore_ascii_case(name)));
        if let Some((_, previous)) = recalled.filter(|_| !is_exact && input.is_none()) {
            return Ok(Some(previous.clone()));
        }
        match (entry, self.context) {
            (_, Context::Signal { .. }) if name == "t" => Ok(Some(time)),
            (Some(index), _) => {
                Ok(Some(Expr { kind: Kind::Entry(index), ..Expr::column(index, &self.entries.0[index]) }))
            }
            (None, Context::Signal { offset, .. }) if name == "time" && offset != 0.0 => {
                Ok(Some(Expr::binary(BinaryOp::Add, [time, Expr::double(offset)], Type::F64)))
            }
            _ if name.eq_ignore_ascii_case("time") && input.is_none() => Ok(Some(time)),
            (_, Context::Spectrum) if column.is_some() => {
                Err(error!(at, "a window has many values of `{name}`")
                    .fix(format!("put it in a function of the spectrum, such as amplitude({name})")))
            }
            _ if column.is_some() => Err(error!(at, "a window has many values of `{name}`")
                .fix(format!("put it in an aggregate, such as mean({name}) or last({name})"))),
            _ => Ok(None),
        }
    }

    /// It compares `name` with every other, so it is only for a name that is no parameter either.
    fn unknown(&self, input: Option<&str>, name: &str, at: &Place) -> Diagnostic {
        let clock = if matches!(self.context, Context::Signal { .. }) { "t" } else { "time" };
        let entries = self.entries.0.iter().filter(|_| !self.inside_aggregate);
        let params = self.globals.params.iter().map(|param| param.name.value.as_str());
        let others: Vec<&str> =
            entries.map(|Column { name, .. }| &name[..]).chain([clock]).chain(params).collect();
        self.input.schema.unknown(self.input.name, input, name, at, &others)
    }

    pub fn add_entry(&mut self, column: Column) {
        self.entry_namesakes.entry(column.name.to_lowercase()).or_default().push(self.entries.0.len());
        self.entries.0.push(column);
    }

    pub fn take_entries(&mut self) -> Schema {
        self.entry_namesakes.clear();
        std::mem::take(&mut self.entries)
    }

    fn cast(&mut self, whole: &ast::Expr, inner: &ast::Expr, to: &DataType) -> Result<Expr> {
        let name = to.to_string().to_lowercase();
        let ty = match (name.as_str(), to) {
            ("smallint" | "int2" | "int16" | "short", _) => Some(Type::I16),
            ("integer" | "int" | "int4" | "int32" | "signed", _) => Some(Type::I32),
            ("bigint" | "int8" | "int64" | "long", _) => Some(Type::I64),
            ("real" | "float" | "float4", _) | (_, DataType::Float(ExactNumberInfo::Precision(1..=24))) => {
                Some(Type::F32)
            }
            ("double" | "double precision" | "float8", _) | (_, DataType::Float(_)) => Some(Type::F64),
            ("boolean", _) => Some(Type::Bool),
            (name, _) => Type::parse(name).filter(|ty| !matches!(ty, Type::Text(_))),
        };
        let ty = ty.ok_or_else(|| {
            self.error(whole, format!("there is no cast to `{to}`"))
                .fix("the types are SMALLINT, INTEGER, BIGINT, FLOAT, DOUBLE and BOOLEAN")
        })?;
        let operand = self.bind(inner)?;
        if matches!(operand.expr.ty, Type::Text(_)) {
            let base = if ty.is_integer() { HEXADECIMAL } else { "" };
            let fix = format!("give the column type = \"{ty}\" in its source{base}");
            return Err(self.error(whole, "text cannot be cast").fix(fix));
        }
        Ok(operand.to(ty))
    }

    fn case(
        &mut self,
        whole: &ast::Expr,
        subject: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        rest: Option<&ast::Expr>,
    ) -> Result<Operand> {
        let subject = subject.map(|subject| self.bind(subject)).transpose()?;
        if subject.as_ref().is_some_and(|subject| subject.expr.walk().count() * branches.len() > MOST_PARTS) {
            return Err(self.too_large());
        }
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for ast::CaseWhen { condition, result } in branches {
            conditions.push(match &subject {
                None => self.truth(condition)?,
                Some(subject) => {
                    let value = self.bind(condition)?;
                    self.combine(condition, &BinaryOperator::Eq, [subject.clone(), value])?.expr
                }
            });
            results.push(self.bind(result)?);
        }
        results.push(rest.map_or(Ok(Operand::null()), |rest| self.bind(rest))?);
        self.choose(whole, conditions, results)
    }

    /// The result of the first true condition. The last result has none.
    pub(super) fn choose(
        &self,
        whole: &ast::Expr,
        conditions: Vec<Expr>,
        results: Vec<Operand>,
    ) -> Result<Operand> {
        let (mut results, yields) = self.unify(whole, results)?;
        let rest = results.pop().unwrap_or(Operand::null().expr);
        let (ty, branches) = (rest.ty, conditions.into_iter().zip(results).map(Into::into).collect());
        Ok(Operand { expr: Expr::new(Kind::Case(branches, Box::new(rest)), ty), yields })
    }
}

pub(super) fn hidden_parameter(name: &str, at: &Place) -> Diagnostic {
    Diagnostic::warning(at, format!("`{name}` is not the parameter here, since a column has its name"))
        .fix("rename one of them")
}

fn truth(operand: Operand, at: impl FnOnce() -> Place) -> Result<Expr> {
    if operand.is(|ty| ty == Type::Bool) {
        return Ok(operand.to(Type::Bool));
    }
    Err(error!(&at(), "a condition has to be true or false, but this is {}", operand.expr.ty)
        .fix("compare it with something, as in x > 0"))
}
