//! Expressions as plain Rust. A float's NULL is NaN; integers and booleans are `Option`s.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{Computed, Slot, constant, float, ident, index, number};
use crate::expr::{BinaryOp, Expr, Kind};
use crate::plan::Type;

/// The functions for which it is the same how the calls nest, and which pass over NULL.
const FOLDS: [&str; 3] = ["coalesce", "greatest", "least"];
/// With fewer operands, their calls are written out.
const FEWEST_FOLDED: usize = 8;

/// What an expression's names stand for.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The fields of `row`.
    pub columns: &'a [Slot],
    pub entries: &'a [Slot],
    /// Where `self` has them.
    pub measures: &'a [TokenStream],
    pub params: &'a [Slot],
    /// The function that has those for a `time`.
    pub params_at: &'a str,
    /// For each entry that remembers, where `self` has its state and `Self` its coefficients.
    pub states: &'a [Slot],
    pub filters: &'a [Option<Slot>],
    /// The entry that is being computed.
    pub entry: usize,
    /// Whether time is the `t` of a signal.
    pub is_signal: bool,
}

/// How tightly some code binds, the loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Block,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    Atom,
}

struct Code(TokenStream, Binding);

impl Code {
    /// As an operand that has to bind at least as tightly as `needed`.
    fn at_least(self, needed: Binding) -> TokenStream {
        let Code(tokens, binding) = self;
        if binding < needed { quote!((#tokens)) } else { tokens }
    }
}

pub fn primitive(ty: Type) -> Ident {
    ident(&ty.to_string())
}

pub fn rust_type(ty: Type) -> TokenStream {
    match ty {
        Type::Text(length) => {
            let length = number(length);
            quote!(Text<#length>)
        }
        _ => {
            let name = primitive(ty);
            if ty.is_float() { quote!(#name) } else { quote!(Option<#name>) }
        }
    }
}

/// Where the type is known from the place.
pub fn null(ty: Type) -> TokenStream {
    match ty {
        Type::F32 => quote!(f32::NAN),
        Type::F64 => quote!(f64::NAN),
        Type::Text(_) => quote!(Text::NULL),
        _ => quote!(None),
    }
}

fn literal(kind: &Kind, ty: Type) -> Code {
    let tokens = match (kind, ty) {
        (&Kind::Float(value), _) => {
            let tokens = match ty {
                Type::F32 => constant(float(value as f32, "_f32")),
                _ if value == std::f64::consts::PI => quote!(PI),
                _ if value == std::f64::consts::FRAC_PI_2 => quote!(FRAC_PI_2),
                _ => constant(float(value, "")),
            };
            return Code(tokens, if value.is_sign_negative() { Binding::Sign } else { Binding::Atom });
        }
        (Kind::Bool(truth), _) => quote!(Some(#truth)),
        (&Kind::Int(value), _) => {
            let (name, value) = (primitive(ty), constant(number(value)));
            if ty == Type::I32 { quote!(Some(#value)) } else { quote!(Some::<#name>(#value)) }
        }
        (_, Type::Text(length)) => {
            let length = number(length);
            if let Kind::Text(text) = kind {
                let text = constant(text);
                quote!(Text::<#length>::literal(#text))
            } else {
                quote!(Text::<#length>::NULL)
            }
        }
        _ if ty.is_float() => null(ty),
        _ => {
            let name = primitive(ty);
            quote!(None::<#name>)
        }
    };
    Code(tokens, Binding::Atom)
}

impl BinaryOp {
    /// The runtime's function, and Rust's operator with its binding.
    fn spellings(self) -> (&'static str, TokenStream, Binding) {
        match self {
            Self::Add => ("add", quote!(+), Binding::Sum),
            Self::Subtract => ("sub", quote!(-), Binding::Sum),
            Self::Multiply => ("mul", quote!(*), Binding::Product),
            Self::Equal => ("eq", quote!(==), Binding::Comparison),
            Self::Unequal => ("ne", quote!(!=), Binding::Comparison),
            Self::Less => ("lt", quote!(<), Binding::Comparison),
            Self::AtMost => ("le", quote!(<=), Binding::Comparison),
            Self::Greater => ("gt", quote!(>), Binding::Comparison),
            Self::AtLeast => ("ge", quote!(>=), Binding::Comparison),
            Self::And => ("and", quote!(&&), Binding::And),
            Self::Or => ("or", quote!(||), Binding::Or),
        }
    }
}

/// Floats do not associate, so the right side keeps its parentheses.
fn infix(operator: BinaryOp, [left, right]: [Code; 2]) -> Code {
    let (_, symbol, binding) = operator.spellings();
    let tighter = match binding {
        Binding::Comparison => Binding::Sum,
        Binding::Sum => Binding::Product,
        Binding::Product => Binding::Sign,
        logic => logic,
    };
    let (left, right) = (left.at_least(binding), right.at_least(tighter));
    Code(quote!(#left #symbol #right), binding)
}

fn call(name: &str, arguments: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let (name, arguments) = (ident(name), arguments.into_iter());
    quote!(sql::#name(#(#arguments),*))
}

/// Collects the operands of nested calls that are like `outer`, from left to right.
fn operands<'e>(expr: &'e Expr, outer: &Expr, all: &mut Vec<&'e Expr>) {
    match (&expr.kind, &outer.kind) {
        (Kind::Call(inner, parts), Kind::Call(function, _)) if inner == function && expr.ty == outer.ty => {
            parts.iter().for_each(|part| operands(part, outer, all));
        }
        _ => all.push(expr),
    }
}

impl Scope<'_> {
    pub fn value(&self, expr: &Expr) -> TokenStream {
        self.code(&expr.widened().cast(expr.ty)).0
    }

    /// A `bool`: whether the condition is true, and not false or NULL.
    pub fn truth(&self, expr: &Expr) -> TokenStream {
        self.test(&expr.widened()).0
    }

    fn test(&self, expr: &Expr) -> Code {
        match &expr.kind {
            Kind::Bool(truth) => Code(quote!(#truth), Binding::Atom),
            Kind::Binary(logic @ (BinaryOp::And | BinaryOp::Or), sides) => {
                infix(*logic, sides.each_ref().map(|side| self.test(side)))
            }
            // Rust's comparisons with NaN are false, but for `!=`.
            Kind::Binary(operator, sides)
                if sides[0].ty.is_float()
                    && *operator != BinaryOp::Unequal
                    && sides.iter().all(|side| side.kind != Kind::Null) =>
            {
                infix(*operator, sides.each_ref().map(|side| self.code(side)))
            }
            _ => Code(call("is_true", [self.code(expr).0]), Binding::Atom),
        }
    }

    fn cast(&self, whole: &Expr, inner: &Expr) -> TokenStream {
        let (to, value) = (whole.ty, self.code(inner).0);
        let value = if inner.ty == Type::Bool { call("from_bool", [value]) } else { value };
        match (inner.ty, to) {
            (Type::F64, Type::F32) => quote!(sql::cast_f32(time, #value)),
            _ if whole.is_checked() => {
                let name = primitive(to);
                quote!(sql::cast_int::<#name>(time, #value))
            }
            (Type::Bool, Type::I16) => value,
            (Type::F32, Type::F64) => quote!(f64::from(#value)),
            (_, Type::Text(length)) => {
                let (value, length) = (self.code(inner).at_least(Binding::Atom), number(length));
                quote!(#value.widen::<#length>())
            }
            (_, Type::F32 | Type::F64 | Type::Bool) => call(&format!("to_{to}"), [value]),
            (_, Type::I16 | Type::I32 | Type::I64) => {
                let name = primitive(to);
                quote!(sql::to_int::<#name>(#value))
            }
        }
    }

    /// A loop, if `expr` takes one value of many, such as the greatest of a channel set.
    fn fold(&self, expr: &Expr) -> Option<Code> {
        let Kind::Call(function, _) = &expr.kind else { return None };
        let (name, mut all) = (FOLDS.into_iter().find(|&name| name == function.name)?, Vec::new());
        operands(expr, expr, &mut all);
        (all.len() >= FEWEST_FOLDED).then(|| {
            let values = all.iter().map(|operand| self.code(operand).0).collect();
            let fold = Computed::fold(name, (rust_type(expr.ty), null(expr.ty)), values, |kept, value| {
                let chosen = call(name, [quote!(#kept), value]);
                quote!(#kept = #chosen;)
            });
            Code(fold.expression(), Binding::Block)
        })
    }

    fn code(&self, expr: &Expr) -> Code {
        if let Some(fold) = self.fold(expr) {
            return fold;
        }
        let values = |parts: &[Expr]| parts.iter().map(|part| self.code(part).0).collect::<Vec<_>>();
        let operation = |name: &str, parts: &[Expr]| match name {
            _ if !expr.is_checked() => call(name, values(parts)),
            "abs" | "div" => {
                call(&format!("{name}_integer"), [quote!(time)].into_iter().chain(values(parts)))
            }
            _ => call(name, [quote!(time)].into_iter().chain(values(parts))),
        };
        let atom = match &expr.kind {
            Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) | Kind::Text(_) => {
                return literal(&expr.kind, expr.ty);
            }
            Kind::Binary(operator, sides) if expr.ty.is_float() => {
                return infix(*operator, sides.each_ref().map(|side| self.code(side)));
            }
            Kind::Negate(inner) if expr.ty.is_float() => {
                let inner = self.code(inner).at_least(Binding::Atom);
                return Code(quote!(-#inner), Binding::Sign);
            }
            Kind::Case(branches, rest) => {
                let branches = branches.iter().map(|[condition, result]| {
                    let (condition, result) = (self.test(condition).0, self.code(result).0);
                    quote!(if #condition { #result } else)
                });
                let rest = self.code(rest).0;
                return Code(quote!(#(#branches)* { #rest }), Binding::Block);
            }
            &Kind::Column(index) => {
                let field = &self.columns[index];
                quote!(row.#field)
            }
            &Kind::Entry(index) => {
                let variable = &self.entries[index];
                quote!(#variable)
            }
            &Kind::Reading(index, method) => {
                let (field, method) = (&self.measures[index], ident(method));
                quote!(self.#field.#method())
            }
            Kind::Time if self.is_signal => quote!(t),
            Kind::Time => quote!(time.seconds()),
            &Kind::Random(key) => {
                let key = constant(number(key));
                quote!(random::uniform(#key, number))
            }
            &Kind::Param(index, _, item) => {
                let (field, item) = (&self.params[index], item.map(number).into_iter());
                let at = ident(self.params_at);
                quote!(params::#at(time).#field #([#item])*)
            }
            Kind::Stateful(stateful, arguments) => self.remembered(stateful, arguments),
            Kind::User(name, _, arguments) => {
                let (name, arguments) = (ident(name), values(arguments));
                quote!(calls::#name(#(#arguments),*))
            }
            &Kind::Spectral(crate::expr::SECOND_SIGNAL, Some(signal), _) => index(signal),
            Kind::Spectral(method, signal, further) => {
                let place =
                    values(further).into_iter().chain(crate::expr::is_of_bin(method).then(|| quote!(bin)));
                let (method, arguments) = (ident(method), signal.map(index).into_iter().chain(place));
                quote!(spectra.#method(#(#arguments),*))
            }
            Kind::List(items) => {
                let items = values(items);
                quote!(&[#(#items),*])
            }
            Kind::Cast(inner) => self.cast(expr, inner),
            Kind::Negate(inner) => operation("neg", std::slice::from_ref(inner)),
            Kind::Binary(operator, sides) => operation(operator.spellings().0, &sides[..]),
            Kind::Call(function, arguments) => operation(function.name, arguments),
            Kind::In(parts) => {
                let items = values(&parts[1..]);
                call("is_in", [self.code(&parts[0]).0, quote!(&[#(#items),*])])
            }
        };
        Code(atom, Binding::Atom)
    }
}
