//! Giving freed memory back to the system.

/// glibc keeps what an audit or a burst of requests has freed, for as long as the process lives.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "it takes no pointer, and may be called from any thread at any time")]
pub fn trim() {
    unsafe extern "C" {
        safe fn malloc_trim(kept_bytes: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn trim() {}
