//! What the benchmarks share: the contenders, ways to time them, and the report.

pub mod chart;
pub mod command;
pub mod contenders;
pub mod race;
pub mod report;
pub mod timing;
