//! A program written against version 0.1.0 of the library. It must compile and pass as it is, so never edit it.

#![allow(deprecated, reason = "a deprecation breaks no program")]

pub mod life;
pub mod shapes;
pub mod traits;
pub mod values;
