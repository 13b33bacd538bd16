//! What this machine is, and where that contradicts what a plan's bounds assume.

use std::fs::File;
use std::io::Write;

use super::Assumptions;

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default().trim().into()
}

/// The model of the processor, from the text of `/proc/cpuinfo`. Arm names it by numbers.
fn model(cpuinfo: &str) -> String {
    let field = |name: &str| {
        cpuinfo
            .lines()
            .filter_map(|line| line.split_once(':'))
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim())
    };
    match (
        field("model name"),
        field("cpu family").zip(field("model")),
        field("CPU implementer").zip(field("CPU part")),
    ) {
        (Some(name), Some((family, model)), _) => format!("{name} (family {family}, model {model})"),
        (_, _, Some((maker, part))) => format!("Arm {maker} part {part}"),
        (name, ..) => name.unwrap_or(std::env::consts::ARCH).into(),
    }
}

pub struct Machine {
    pub processor: String,
    pub kernel: String,
    pub preempt_rt: bool,
    /// The share of the time after which the kernel stops real-time threads.
    throttle: Option<f64>,
}

impl Machine {
    pub fn this() -> Self {
        let micros = |name: &str| {
            read(&format!("/proc/sys/kernel/sched_rt_{name}_us")).parse::<u32>().ok().map(f64::from)
        };
        Self {
            processor: model(&read("/proc/cpuinfo")),
            kernel: read("/proc/sys/kernel/osrelease"),
            preempt_rt: read("/sys/kernel/realtime") == "1"
                || read("/proc/sys/kernel/version").contains("PREEMPT_RT"),
            throttle: micros("runtime").zip(micros("period")).map(|(runtime, period)| runtime / period),
        }
    }

    fn doubts(&self, assumptions: &Assumptions) -> Vec<String> {
        let mut doubts = Vec::new();
        if !self.preempt_rt {
            doubts.push(
                "the kernel is not PREEMPT_RT, so it may wake a task later than the bounds assume".into(),
            );
        }
        if let Some(share) = self.throttle.filter(|&share| share < assumptions.peak_load) {
            doubts.push(format!(
                "the kernel throttles real-time threads at {} % of the time, and the tasks can take {} %; \
                 turn that off with `sysctl kernel.sched_rt_runtime_us=-1`",
                (100.0 * share) as u32,
                (100.0 * assumptions.peak_load).ceil() as u32
            ));
        }
        if let Some(other) = assumptions.processor.filter(|&other| other != self.processor) {
            let own = &self.processor;
            doubts.push(format!(
                "the costs were measured on another processor, {other}, and this is {own}; see --calibrate"
            ));
        }
        doubts
    }
}

/// The assumptions that this machine breaks.
pub fn doubts(assumptions: &Assumptions) -> Vec<String> {
    Machine::this().doubts(assumptions)
}

/// Keeps all CPUs out of idle states that take too long to leave, until the file is closed. `None` without the right to.
pub fn limit_sleep(assumptions: &Assumptions) -> Option<File> {
    let mut request = File::options().write(true).open("/dev/cpu_dma_latency").ok()?;
    let micros = i32::try_from(assumptions.idle_exit.0 / 1000).unwrap_or(i32::MAX);
    request.write_all(&micros.to_ne_bytes()).ok().map(|()| request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processors_of_both_architectures_have_a_model() {
        let x86 = "processor\t: 0\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n";
        assert_eq!(model(x86), "AMD EPYC (family 25, model 1)");
        assert_eq!(model("CPU implementer\t: 0x41\nCPU part\t: 0xd08\n"), "Arm 0x41 part 0xd08");
    }

    #[test]
    fn each_broken_assumption_is_named() {
        let assumptions = Assumptions {
            costs: "profile",
            processor: Some("A"),
            peak_load: 0.97,
            idle_exit: crate::Span::ZERO,
        };
        let fit = Machine { processor: "A".into(), kernel: String::new(), preempt_rt: true, throttle: None };
        assert!(fit.doubts(&assumptions).is_empty());
        let unfit = Machine { processor: "B".into(), preempt_rt: false, throttle: Some(0.95), ..fit };
        let [kernel, throttle, processor] = &unfit.doubts(&assumptions)[..] else { panic!() };
        assert!(
            kernel.contains("PREEMPT_RT") && throttle.contains("95 %") && processor.contains("this is B")
        );
    }
}
