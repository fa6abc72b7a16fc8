//! Both ends of a `cp`.

mod site;
mod stages;

pub use site::*;
pub use stages::*;
