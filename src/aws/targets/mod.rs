//! What the user calls a target, and finding the node that it means.

mod ecs;
mod finder;
mod fleet;
mod instances;
mod inventory;
mod near_miss;
mod nodes;
mod target;

pub use ecs::ContainerQuery;
pub use finder::{Candidate, ContainerChoice, Directory, Finder, list_candidates};
pub use fleet::FleetNode;
pub use inventory::{Inventory, ListedNode, NodeFilter, OPTIONAL_CALL_TIMEOUT};
pub use near_miss::{TAGS_HINT, USER_HINT};
pub use target::{Selector, Tag, Target, is_managed_node};
