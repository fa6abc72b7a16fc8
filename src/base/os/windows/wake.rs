//! The notice that the machine has slept.

use std::ffi::c_void;
use std::{io, ptr};

use windows_sys::Win32::System::Power::{
    DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS, PowerRegisterSuspendResumeNotification,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{DEVICE_NOTIFY_CALLBACK, PBT_APMRESUMEAUTOMATIC};

/// Has `woke` called, on one of the system's threads, each time the machine resumes.
pub async fn watch_for_waking(woke: fn()) -> io::Result<()> {
    unsafe extern "system" fn on_event(woke: *const c_void, event: u32, _: *const c_void) -> u32 {
        if event == PBT_APMRESUMEAUTOMATIC {
            // SAFETY: it is the context below, which is never freed.
            unsafe { (*woke.cast::<fn()>())() };
        }
        0
    }

    let context = Box::into_raw(Box::new(woke)).cast();
    let recipient =
        Box::new(DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS { Callback: Some(on_event), Context: context });
    // SAFETY: the recipient is never freed, since the registration lasts as long as the process.
    let status = unsafe {
        PowerRegisterSuspendResumeNotification(
            DEVICE_NOTIFY_CALLBACK,
            Box::into_raw(recipient).cast(),
            &mut ptr::null_mut(),
        )
    };
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status.cast_signed()));
    }
    Ok(())
}
