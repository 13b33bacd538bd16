//! From raw values to those of the quantity, by the properties `NI_Scale[n]_…`.
//!
//! Each scale takes the raw values, an input of DAQmx or the results of earlier scales. The last one gives the channel's values.

use std::collections::HashMap;

use qsc_core::sql::THERMOCOUPLES;

use super::layout::RAW;
use super::segments::Property;
use crate::quoted;

pub type Properties = HashMap<String, Property>;

const MOST_SCALES: u32 = 64;
/// NI's codes.
const CURRENT_EXCITATION: f64 = 10134.0;
const VOLTAGE_EXCITATION: f64 = 10322.0;
const THERMOCOUPLE_TYPES: [(u32, &str); 8] = [
    (10047, "B"),
    (10055, "E"),
    (10072, "J"),
    (10073, "K"),
    (10077, "N"),
    (10082, "R"),
    (10085, "S"),
    (10086, "T"),
];

type Function = Box<dyn Fn(f64) -> f64 + Send>;

/// Its inputs are earlier steps, by their place.
pub enum Step {
    /// The lane of that scale.
    Input(u32),
    Apply(usize, Function),
    /// The second, plus the first times this sign.
    Add(usize, usize, f64),
}

/// The properties of one scale, without the start of their names.
struct Scale<'a> {
    properties: &'a Properties,
    prefix: String,
}

impl Scale<'_> {
    fn number(&self, name: &str) -> Result<f64, String> {
        let name = format!("{}_{name}", self.prefix);
        match self.properties.get(&name) {
            Some(&Property::Number(number)) => Ok(number),
            _ => Err(format!("lacks the number {} of its scaling", quoted(&name))),
        }
    }

    fn numbers<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N], String> {
        let mut numbers = [0.0; N];
        names
            .iter()
            .zip(&mut numbers)
            .try_for_each(|(name, place)| self.number(name).map(|number| *place = number))?;
        Ok(numbers)
    }

    fn list(&self, name: &str, usual_size: Option<f64>) -> Result<Vec<f64>, String> {
        let size = self.number(&format!("{name}_Size")).or_else(|why| usual_size.ok_or(why))?;
        (0..size as u32).map(|index| self.number(&format!("{name}[{index}]"))).collect()
    }

    /// The ohms of the leads that a measured resistance includes.
    fn leads(&self, has_current: bool) -> Result<f64, String> {
        let [wires, ohms] = self.numbers(["Resistance_Configuration", "Lead_Wire_Resistance"])?;
        Ok(match wires as u32 {
            2 if has_current => 2.0 * ohms,
            3 => ohms,
            _ => 0.0,
        })
    }

    /// Beyond its ends, it holds their values.
    fn table(&self) -> Result<Function, String> {
        let (from, to) = (self.list("Pre_Scaled_Values", None)?, self.list("Scaled_Values", None)?);
        let mut points = Vec::from_iter(from.iter().copied().zip(to.iter().copied()));
        if from.first() > from.last() {
            points.reverse();
        }
        if from.len() != to.len() || from.is_empty() || !points.is_sorted_by(|a, b| a.0 < b.0) {
            return Err("has a table of scaling that is out of order or incomplete".into());
        }
        Ok(Box::new(move |x| match points.partition_point(|point| point.0 <= x) {
            _ if x.is_nan() => x,
            0 => points[0].1,
            after if after == points.len() => points[after - 1].1,
            after => {
                let [(x0, y0), (x1, y1)] = [points[after - 1], points[after]];
                y0 + (y1 - y0) / (x1 - x0) * (x - x0)
            }
        }))
    }

    /// R / R₀ = 1 + A t + B t² + C (t − 100) t³, where C counts only below 0 °C.
    fn rtd(&self) -> Result<Function, String> {
        let [amperes, at_zero, a, b, c] =
            self.numbers(["Current_Excitation", "R0_Nominal_Resistance", "A", "B", "C"])?;
        let leads = self.leads(true)?;
        Ok(Box::new(move |volts| {
            let excess = (volts / amperes - leads) / at_zero - 1.0;
            let mut t = 2.0 * excess / (a + (a * a + 4.0 * b * excess).sqrt());
            for _ in 0..if excess < 0.0 { 6 } else { 0 } {
                t -= (t * (a + t * (b + c * t * (t - 100.0))) - excess)
                    / (a + t * (2.0 * b + c * t * (4.0 * t - 300.0)));
            }
            t
        }))
    }

    /// By Steinhart and Hart, 1 / T = A + B ln R + C ln³ R.
    fn thermistor(&self) -> Result<Function, String> {
        let [by, excitation, reference] =
            self.numbers(["Excitation_Type", "Excitation_Value", "R1_Reference_Resistance"])?;
        let ([a, b, c, offset], has_current) =
            (self.numbers(["A", "B", "C", "Temperature_Offset"])?, by == CURRENT_EXCITATION);
        if !has_current && by != VOLTAGE_EXCITATION {
            return Err(format!("has a thermistor with the unknown excitation {by}"));
        }
        let leads = self.leads(has_current)?;
        Ok(Box::new(move |volts| {
            let ohms = if has_current { volts / excitation } else { reference / (excitation / volts - 1.0) };
            let log = (ohms - leads).ln();
            1.0 / (a + log * (b + c * log * log)) - offset
        }))
    }

    /// Between microvolts and °C, in either direction.
    fn thermocouple(&self) -> Result<Function, String> {
        let code = self.number("Thermocouple_Type").unwrap_or(10072.0) as u32;
        let letter = THERMOCOUPLE_TYPES.iter().find(|(other, _)| *other == code).map(|&(_, letter)| letter);
        let found = THERMOCOUPLES.iter().find(|(other, ..)| Some(*other) == letter);
        let &(_, celsius, millivolts) =
            found.ok_or_else(|| format!("has a thermocouple of the unknown type {code}"))?;
        Ok(match self.number("Scaling_Direction") {
            Ok(1.0) => Box::new(move |temperature| 1000.0 * millivolts(temperature)),
            _ => Box::new(move |microvolts| celsius(microvolts / 1000.0, 0.0)),
        })
    }

    /// With the bridge's output over its excitation as r, each configuration has the strain −k r / (G (p + q r)).
    fn strain(&self) -> Result<Function, String> {
        let [bridge, poisson, factor, gain] = self.numbers([
            "Configuration",
            "Poisson_Ratio",
            "Gage_Factor",
            "Bridge_Shunt_Calibration_Gain_Adjustment",
        ])?;
        let [gauge, lead, unstrained, excitation] = self.numbers([
            "Gage_Resistance",
            "Lead_Wire_Resistance",
            "Initial_Bridge_Voltage",
            "Voltage_Excitation",
        ])?;
        let leads = 1.0 + lead / gauge;
        let (k, p, q) = match bridge as u32 {
            // Three full bridges, two half bridges and the quarter bridges.
            10183 => (1.0, 1.0, 0.0),
            10184 => (2.0, 1.0 + poisson, 0.0),
            10185 => (2.0, 1.0 + poisson, 1.0 - poisson),
            10188 => (4.0 * leads, 1.0 + poisson, 2.0 * (1.0 - poisson)),
            10189 => (2.0 * leads, 1.0, 0.0),
            10271 | 10272 => (4.0 * leads, 1.0, 2.0),
            _ => return Err(format!("has a strain gauge in the unknown configuration {bridge}")),
        };
        Ok(Box::new(move |volts| {
            let ratio = (volts - unstrained) / excitation;
            -k * gain * ratio / (factor * (p + q * ratio))
        }))
    }

    fn function(&self, kind: &str) -> Result<Function, String> {
        match kind {
            "Linear" => {
                let [slope, intercept] = self.numbers(["Slope", "Y_Intercept"])?;
                Ok(Box::new(move |x| x * slope + intercept))
            }
            "Polynomial" => {
                let coefficients = self.list("Coefficients", Some(4.0))?;
                Ok(Box::new(move |x| coefficients.iter().rfold(0.0, |sum, term| sum * x + term)))
            }
            "Table" => self.table(),
            "RTD" => self.rtd(),
            "Thermistor" => self.thermistor(),
            "Thermocouple" => self.thermocouple(),
            "Strain" => self.strain(),
            _ => Err(format!("has a scaling of the unknown type {}", quoted(kind))),
        }
    }
}

/// The steps that give the values of a channel. The last has them.
pub struct Scaling {
    pub steps: Vec<Step>,
    /// The step of each scale so far, or `None` while its inputs are looked for.
    places: HashMap<u32, Option<usize>>,
}

/// How many scales are yet to be applied.
fn count(properties: &Properties) -> Option<u32> {
    let numbered =
        |name: &String| name.strip_prefix("NI_Scale[")?.strip_suffix("]_Scale_Type")?.parse::<u32>().ok();
    let count = match properties.get("NI_Number_Of_Scales") {
        Some(&Property::Number(count)) => count as u32,
        _ => properties.keys().filter_map(numbered).max()?.saturating_add(1),
    };
    (count > 0).then_some(count)
}

impl Scaling {
    pub fn none(input: u32) -> Self {
        Self { steps: vec![Step::Input(input)], places: HashMap::new() }
    }

    /// By the properties of the channel, or else of its group or its file. Without a scale, it has the values of
    /// the only one of its `inputs`.
    pub fn of(owners: [Option<&Properties>; 3], inputs: &[u32]) -> Result<Self, String> {
        let mut scaling = Self { steps: Vec::new(), places: HashMap::new() };
        let is_applied =
            |owner: &&Properties| owner.get("NI_Scaling_Status") == Some(&Property::Text("scaled".into()));
        let owners = owners.into_iter().flatten().take_while(|owner| !is_applied(owner));
        match (owners.filter_map(|owner| Some((owner, count(owner)?))).next(), inputs) {
            (_, []) => return Ok(Self::none(RAW)),
            (Some((_, MOST_SCALES..)), _) => return Err(format!("has {MOST_SCALES} scales or more")),
            (Some((owner, count)), _) => _ = scaling.add(owner, count - 1, inputs)?,
            (None, &[only]) => return Ok(Self::none(only)),
            (None, _) => return Err("has several inputs of DAQmx, and no scaling that combines them".into()),
        }
        Ok(scaling)
    }

    /// Adds a scale after its inputs, and returns its place.
    fn add(&mut self, properties: &Properties, number: u32, inputs: &[u32]) -> Result<usize, String> {
        if let Some(&place) = self.places.get(&number) {
            return place.ok_or_else(|| "has a scale that is its own input".into());
        } else if self.places.len() > MOST_SCALES as usize {
            return Err(format!("has {MOST_SCALES} scales or more"));
        }
        self.places.insert(number, None);
        let step = match properties.get(&format!("NI_Scale[{number}]_Scale_Type")) {
            Some(Property::Text(kind)) => {
                let scale = Scale { properties, prefix: format!("NI_Scale[{number}]_{kind}") };
                // Some writers have -1 for the raw values.
                let mut input = |name| {
                    self.add(
                        properties,
                        scale.number(name).map_or(RAW, |number| number as i64 as u32),
                        inputs,
                    )
                };
                match &kind[..] {
                    "AdvancedAPI" => {
                        return input("Input_Source")
                            .inspect(|&place| _ = self.places.insert(number, Some(place)));
                    }
                    // The left is taken from the right, as NI's own programs do.
                    "Add" | "Subtract" => Step::Add(
                        input("Left_Operand_Input_Source")?,
                        input("Right_Operand_Input_Source")?,
                        if kind == "Add" { 1.0 } else { -1.0 },
                    ),
                    _ => Step::Apply(input("Input_Source")?, scale.function(kind)?),
                }
            }
            _ if inputs.contains(&number) => Step::Input(number),
            // Raw data of DAQmx that have been copied to an ordinary channel keep their scales, and the other way round.
            _ if inputs.len() == 1 && !self.steps.iter().any(|step| matches!(step, Step::Input(_))) => {
                Step::Input(inputs[0])
            }
            _ => return Err(format!("lacks the input {number} of its scaling")),
        };
        self.steps.push(step);
        self.places.insert(number, Some(self.steps.len() - 1));
        Ok(self.steps.len() - 1)
    }

    /// `input` is asked for the values of each [`Step::Input`], in their order.
    pub fn apply(&self, input: &mut dyn FnMut() -> Result<Vec<f64>, String>) -> Result<Vec<f64>, String> {
        let mut results: Vec<Vec<f64>> = Vec::new();
        for step in &self.steps {
            results.push(match *step {
                Step::Input(_) => input()?,
                Step::Apply(from, ref function) => results[from].iter().map(|&x| function(x)).collect(),
                Step::Add(left, right, sign) => {
                    results[left].iter().zip(&results[right]).map(|(l, r)| r + sign * l).collect()
                }
            });
        }
        Ok(results.pop().unwrap_or_default())
    }
}
