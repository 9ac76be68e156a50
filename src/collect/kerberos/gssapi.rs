//! The calls into MIT Kerberos, which is loaded at run time so that yreap starts on a host without it.
//!
//! This is the crate's only unsafe code, and only the helper process runs it. That process makes one token and exits,
//! so nothing that the library allocates is freed. The signatures are those of RFC 2744 and of MIT's `krb5.h`.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

/// Looking up a symbol in it also searches libkrb5, which it depends on.
pub const LIBRARY: &str = "libgssapi_krb5.so.2";

/// 1.2.840.113554.1.2.2. Hadoop's own clients send this mechanism's token after `Negotiate`, with no wrapping.
const KERBEROS_OID: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const INITIATE_ONLY: c_int = 1;
const MECHANISM_CODE: c_int = 2;
/// The lower bits of a status only add information.
const ERROR_BITS: u32 = 0xffff_0000;

type Handle = *mut c_void;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[repr(C)]
struct Buffer {
    length: usize,
    bytes: *const u8,
}

#[repr(C)]
struct Oid {
    length: u32,
    bytes: *const u8,
}

#[repr(C)]
struct OidSet {
    count: usize,
    oids: *const Oid,
}

#[repr(C)]
struct KeytabEntry {
    magic: i32,
    principal: Handle,
    /// Room for the fields that follow, which take 32 bytes and are not read.
    rest: [u64; 8],
}

const KERBEROS: Oid = Oid { length: KERBEROS_OID.len() as u32, bytes: KERBEROS_OID.as_ptr() };
const EMPTY: Buffer = Buffer { length: 0, bytes: null() };

/// Calls a function of the library. Each argument comes with its C type, and a status of 32 bits is returned.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),* $(,)?)) => {
        call!($library, $name($($argument => $type),*) -> u32)
    };
    ($library:expr, $name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name))?($($argument),*)
    };
}

pub struct Gssapi(Library);

impl Gssapi {
    pub fn load() -> Result<Gssapi> {
        // SAFETY: this is the system's library, found by the system's rules, and its initializers need nothing of us.
        Ok(Gssapi(unsafe { Library::new(LIBRARY) }?))
    }

    pub fn principals_in(&self, keytab: &str) -> Result<Vec<String>> {
        let path = CString::new(format!("FILE:{keytab}"))?;
        let (mut context, mut table, mut cursor): (Handle, Handle, Handle) = (null_mut(), null_mut(), null_mut());
        let mut entry = KeytabEntry { magic: 0, principal: null_mut(), rest: [0; 8] };
        let mut names = Vec::new();
        // SAFETY: each pointer is to a live local, or was filled in by an earlier call that succeeded.
        unsafe {
            let code = call!(self.0, krb5_init_context(&mut context => *mut Handle));
            self.check_krb5(context, code)?;
            let code = call!(self.0, krb5_kt_resolve(context => Handle, path.as_ptr() => *const c_char, &mut table => *mut Handle));
            self.check_krb5(context, code)?;
            let code =
                call!(self.0, krb5_kt_start_seq_get(context => Handle, table => Handle, &mut cursor => *mut Handle));
            self.check_krb5(context, code)?;
            while 0
                == call!(self.0, krb5_kt_next_entry(
                    context => Handle, table => Handle, &mut entry => *mut KeytabEntry, &mut cursor => *mut Handle,
                ))
            {
                let mut name: *const c_char = null();
                let code = call!(self.0, krb5_unparse_name(
                    context => Handle, entry.principal => Handle, &mut name => *mut *const c_char,
                ));
                self.check_krb5(context, code)?;
                names.push(CStr::from_ptr(name).to_string_lossy().into_owned());
            }
            // This gives up the lock on the file.
            call!(self.0, krb5_kt_end_seq_get(context => Handle, table => Handle, &mut cursor => *mut Handle));
        }
        Ok(names)
    }

    /// The client's key comes from the keytab that `KRB5_CLIENT_KTNAME` names. Nothing is delegated to the server.
    pub fn token(&self, client: &str, server: &str) -> Result<Vec<u8>> {
        let (client, server) = (self.name(client)?, self.name(server)?);
        let (mechanism, mut minor, mut token) = (KERBEROS, 0, EMPTY);
        let mechanisms = OidSet { count: 1, oids: &mechanism };
        let (mut credential, mut context): (Handle, Handle) = (null_mut(), null_mut());
        // SAFETY: each pointer is to a live local, was filled in by a call that succeeded, or is null where that is allowed.
        unsafe {
            let major = call!(self.0, gss_acquire_cred(
                &mut minor => *mut u32, client => Handle, 0 => u32, &mechanisms => *const OidSet,
                INITIATE_ONLY => c_int, &mut credential => *mut Handle, null_mut() => Handle, null_mut() => Handle,
            ));
            self.check(major, minor)?;
            let major = call!(self.0, gss_init_sec_context(
                &mut minor => *mut u32, credential => Handle, &mut context => *mut Handle, server => Handle,
                &mechanism => *const Oid, 0 => u32, 0 => u32, null_mut() => Handle, null() => *const Buffer,
                null_mut() => Handle, &mut token => *mut Buffer, null_mut() => Handle, null_mut() => Handle,
            ));
            self.check(major, minor)?;
            Ok(token.to_vec())
        }
    }

    fn name(&self, principal: &str) -> Result<Handle> {
        let text = Buffer { length: principal.len(), bytes: principal.as_ptr() };
        let (mut minor, mut name) = (0, null_mut());
        // SAFETY: the pointers are to live locals. With no name type, the text is read as a Kerberos principal.
        let major = unsafe {
            call!(self.0, gss_import_name(
                &mut minor => *mut u32, &text => *const Buffer, null() => *const Oid, &mut name => *mut Handle,
            ))
        };
        self.check(major, minor).map(|()| name)
    }

    fn check(&self, major: u32, minor: u32) -> Result<()> {
        if major & ERROR_BITS == 0 {
            return Ok(());
        }
        let mut message = EMPTY;
        // SAFETY: the pointers are to live locals, and `message` stays empty or is filled in by the library.
        let message = unsafe {
            call!(self.0, gss_display_status(
                &mut 0 => *mut u32, minor => u32, MECHANISM_CODE => c_int, null() => *const Oid,
                &mut 0 => *mut u32, &mut message => *mut Buffer,
            ));
            message.to_vec()
        };
        if minor == 0 || message.is_empty() {
            return Err(format!("GSSAPI status {major:#x}").into());
        }
        Err(String::from_utf8_lossy(&message).into())
    }

    /// # Safety
    /// `context` is null, or came from `krb5_init_context`.
    unsafe fn check_krb5(&self, context: Handle, code: u32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the function takes a null context too, and always returns a C string.
        let message = unsafe {
            CStr::from_ptr(call!(self.0, krb5_get_error_message(context => Handle, code => u32) -> *const c_char))
        };
        Err(message.to_string_lossy().into())
    }
}

impl Buffer {
    /// # Safety
    /// It is empty, or the library has filled it in.
    unsafe fn to_vec(&self) -> Vec<u8> {
        if self.bytes.is_null() {
            return Vec::new();
        }
        // SAFETY: the library has allocated `length` bytes there.
        unsafe { std::slice::from_raw_parts(self.bytes, self.length) }.to_vec()
    }
}

/// Whatever started yreap may have left it files that only root could open. Call before anything here opens one.
pub fn close_inherited_descriptors() -> std::io::Result<()> {
    let names: Vec<_> = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name()).collect();
    for descriptor in names.iter().filter_map(|name| name.to_str()?.parse::<c_int>().ok()) {
        // The listing's own descriptor is in it, and is closed by now.
        if descriptor > 2 && std::fs::read_link(format!("/proc/self/fd/{descriptor}")).is_ok() {
            // SAFETY: it is open, and nothing in this process owns it.
            unsafe { rustix::io::close(descriptor) };
        }
    }
    Ok(())
}
