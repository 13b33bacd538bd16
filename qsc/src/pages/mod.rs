//! What `report`, `monitor`, `test` and `plot` show: HTML pages, metrics and JUnit XML. Nothing here touches a file or a socket.

pub mod access;
mod budget;
mod charts;
mod figures;
mod gauges;
mod graph;
mod happenings;
mod health;
pub mod live;
mod machines;
mod measured;
pub mod metrics;
pub mod plot;
pub mod report;
mod signals;
mod templates;
mod timeline;
mod traces;
mod usage;
pub mod verdicts;
