//! What commands lay out for a person: tables, a list to choose from, and a live line for each forward.

mod columns;
mod live;
mod picker;
mod status;

pub use columns::table;
pub use live::{ForwardRow, show};
pub use picker::{pick_container, pick_nearby, pick_roles, pick_target};
pub use status::{status_details, status_table};
