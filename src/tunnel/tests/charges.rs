//! On a hybrid node, where AWS charges for each session, only the user asks for a second one.

use super::rig::measure::pass;
use super::rig::{Operation, Rig, log, run};
use crate::aws::targets::Target;
use crate::tunnel::Sessions;

/// Makes the target a hybrid node that goes by a name, so that only the look-up shows what it is.
fn use_hybrid_node(rig: &mut Rig) {
    rig.spec.target = Target::parse("office").unwrap();
    rig.world.change(|world| world.nodes = vec!["mi-0a".into()]);
}

#[test]
fn a_saturated_session_brings_no_spare_and_the_advice_names_the_charge() {
    run(async |rig| {
        use_hybrid_node(rig);
        let port = rig.forward().await;
        let downloads = [rig.connect(&port).await, rig.connect(&port).await];
        for ends in &downloads {
            ends.start_long_download();
        }
        pass(1.0).await;
        log::assert_told("but AWS charges for each session", 1);
        assert_eq!(rig.calls(Operation::Start), 1);
    });
}

#[test]
fn a_number_that_the_user_chose_is_opened() {
    run(async |rig| {
        use_hybrid_node(rig);
        rig.session_spec().sessions = Sessions::Exactly(3);
        rig.forward().await;
        assert_eq!(rig.open_sessions(), 3);
    });
}
