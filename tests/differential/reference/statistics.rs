//! Quantiles, further moments and the aggregates of pairs, by their definitions.

use crate::plan::SHARE;
use crate::table::{Nanos, Type, Value};

pub const FUNCTIONS: [&str; 8] =
    ["median", "quantile_cont", "var_samp", "skewness", "arg_min", "arg_max", "corr", "regr_slope"];

/// Of two values with their weight. A function of one has it twice.
pub fn evaluate(function: &str, pairs: &[(Value, Value, Nanos)], is_weighted: bool) -> Value {
    let mut sorted = pairs.to_vec();
    sorted.sort_by(|a, b| a.1.compare(&b.1).unwrap());
    let Some((_, greatest, _)) = sorted.last() else { return Value::Null };
    let count = pairs.iter().map(|pair| pair.2).sum::<Nanos>() as f64;
    let quantile = |share: f64| {
        let position = share * (count - 1.0);
        let [low, high] = [position.floor(), position.ceil()].map(|mut rank| {
            let has_it = |pair: &&(Value, Value, Nanos)| {
                rank -= pair.2 as f64;
                rank < 0.0
            };
            sorted.iter().find(has_it).unwrap().0.number().unwrap()
        });
        if low == high { low } else { low + (high - low) * position.fract() }
    };
    let moment = |powers: [i32; 2]| {
        // Counted from the first pair, equal numbers have no spread.
        let number = |pair: &(Value, Value, Nanos)| [&pair.0, &pair.1].map(|value| value.number().unwrap());
        let mean = |of: &dyn Fn([f64; 2]) -> f64| {
            let apart = |pair| [0, 1].map(|k| number(pair)[k] - number(&pairs[0])[k]);
            pairs.iter().map(|pair| pair.2 as f64 * of(apart(pair))).sum::<f64>() / count
        };
        let (y, x) = (mean(&|pair| pair[0]), mean(&|pair| pair[1]));
        mean(&|pair| (pair[0] - y).powi(powers[0]) * (pair[1] - x).powi(powers[1]))
    };
    Type::F64.float(match function {
        "arg_min" => return sorted[0].0.clone(),
        "arg_max" => {
            return sorted.iter().find(|pair| pair.1.compare(greatest).unwrap().is_eq()).unwrap().0.clone();
        }
        "median" => quantile(0.5),
        "quantile_cont" => quantile(SHARE),
        "var_samp" if is_weighted => moment([2, 0]),
        "var_samp" => moment([2, 0]) * count / (count - 1.0),
        "skewness" if is_weighted => moment([3, 0]) / moment([2, 0]).powf(1.5),
        "skewness" if count < 3.0 => f64::NAN,
        "skewness" => {
            moment([3, 0]) / moment([2, 0]).powf(1.5) * (count * (count - 1.0)).sqrt() / (count - 2.0)
        }
        "corr" => moment([1, 1]) / (moment([2, 0]) * moment([0, 2])).sqrt(),
        "regr_slope" => moment([1, 1]) / moment([0, 2]),
        _ => unreachable!("{function}"),
    })
}
