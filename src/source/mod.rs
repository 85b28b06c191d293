//! Helm charts as input. This module needs the cargo feature `charts`, and `helm` 3.13 or later.
//!
//! `helm` renders a chart as it would for a release, and writes nothing: it gets no credential, and reads the cluster
//! through a read-only proxy on loopback.
//!
//! ```no_run
//! use kubectl_applyset::{ApplyOptions, Engine, manifest::Input, source::{Chart, ChartOptions}};
//!
//! # async fn example(engine: Engine) -> Result<(), Box<dyn std::error::Error>> {
//! let mut values = ChartOptions::default();
//! values.set.push("image.tag=1.4".into());
//! let (set, chart) = ("shop".parse()?, Chart::new("./chart", values));
//!
//! let options = ApplyOptions::default();
//! chart.run(&engine, &set, Input::new(), |input| engine.apply(&set, input, &options)).await?;
//! # Ok(())
//! # }
//! ```

mod chart;
mod files;
mod flags;
mod helm;
mod proxy;
mod release;
mod url;
mod values;

pub use chart::{Chart, ChartOptions};
pub(crate) use proxy::{ProxyTarget, Release};
pub use url::without_credentials;
