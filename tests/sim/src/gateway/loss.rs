//! Decides what becomes of each relayed message.

use std::time::Duration;

use fastrand::Rng;

use crate::Loss;
use crate::message::{ACKNOWLEDGE, Message};

pub enum Fate {
    Delivered,
    Lost,
    Duplicated,
    /// Held back, so that later messages overtake it.
    Late(Duration),
}

impl Loss {
    pub(super) fn fate(&mut self, message: &Message, rng: &mut Rng) -> Fate {
        let to_drop = if message.kind == ACKNOWLEDGE { &mut self.drop_acks } else { &mut self.drop_data };
        if *to_drop > 0 {
            *to_drop -= 1;
            Fate::Lost
        } else if rng.f64() < self.loss {
            Fate::Lost
        } else if rng.f64() < self.duplicate {
            Fate::Duplicated
        } else if rng.f64() < self.reorder {
            Fate::Late(Duration::from_millis(rng.u64(2..10)))
        } else {
            Fate::Delivered
        }
    }
}
