//! How much memory a running tunnel takes.

use crate::Process;

/// The peak, less pages of the program's own file, of which a debug build has several times more.
#[cfg(target_os = "linux")]
pub fn resident_bytes(process: &Process) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let [peak, file] = ["VmHWM:", "RssFile:"].map(|name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        value.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
    });
    peak - file
}

/// The size now, less that of an idle forward, since other systems tell neither the peak nor the file's share.
#[cfg(not(target_os = "linux"))]
pub fn resident_bytes(process: &Process) -> usize {
    let rig = crate::Rig::start();
    let destination = crate::ends::Destination::start();
    let idle = rig.forward(&format!("--port {}", destination.port()));
    let (mut system, ids) =
        (sysinfo::System::new().unwrap(), [process, &idle.process].map(|it| sysinfo::Pid::from_u32(it.id())));
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&ids), false);
    let [busy, idle] = ids.map(|id| system.process(id).unwrap().memory());
    busy.saturating_sub(idle) as usize
}
