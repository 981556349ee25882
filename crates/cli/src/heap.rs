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

/// [`trim`] leaves the free end of each thread's heap, and glibc lets that grow to twice the largest block it has freed.
/// With this set, a block of 128 KiB or more is also mapped by itself, and goes back as soon as it is freed.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "it takes no pointer, and sets a number under the allocator's own lock")]
pub fn keep_little_spare() {
    unsafe extern "C" {
        safe fn mallopt(setting: std::ffi::c_int, value: std::ffi::c_int) -> std::ffi::c_int;
    }
    const M_TRIM_THRESHOLD: std::ffi::c_int = -1;
    mallopt(M_TRIM_THRESHOLD, 128 << 10);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn trim() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn keep_little_spare() {}
