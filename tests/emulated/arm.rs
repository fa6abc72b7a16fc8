//! The binary for Linux on Arm, under qemu. No libraries are offered to it, so it has to be static.

use crate::{assert_forwards_through_a_cut, guest, rig_with_tls};
use harness::programs::program;

#[test]
fn a_forward_carries_on_through_a_cut_and_stops_for_ctrl_c() {
    let rig = rig_with_tls();
    let mut qemu = rig.command(program("qemu-aarch64-static"));
    qemu.arg(guest("ssm-tunnel"));
    assert_forwards_through_a_cut(&rig, qemu);
}
