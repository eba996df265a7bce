//! Files that are cut or damaged.

use std::fs;

use pinc_core::ErrorKind::{Damaged, NotNetcdf, Truncated};
use pinc_core::{Encoding, Options, World};
use pinc_tests::{assert_fails, ranks, scratch};

use crate::{put_record, record, series};

#[test]
fn no_damage_gives_a_panic_and_checked_chunks_give_no_wrong_value() {
    let (path, world) = (scratch(), World::single().unwrap());
    ranks(1, |world| {
        let encoding = Encoding::new().chunks(&[1, 20]).deflate(1).checksum(true);
        let mut file = series(world, Options::new(), &path, 20, &encoding)?;
        put_record(world, &mut file, 0).and_then(|()| file.close())
    });
    let (sound, mut noticed) = (fs::read(&path).unwrap(), 0);
    let read = || pinc_core::open(&world, &path)?.get_vec::<i32>("v", ..);
    for len in (8..sound.len()).step_by(37) {
        fs::write(&path, &sound[..len]).unwrap();
        assert!(matches!(read().unwrap_err().kind(), Truncated | Damaged), "{len}");
    }
    for at in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << (at % 8);
        fs::write(&path, bytes).unwrap();
        match read() {
            // An index node has no checksum, so it can lose a chunk.
            Ok(values) => {
                assert!(values == record(0, 20) || values == [-2_147_483_647; 20], "{at}")
            }
            Err(error) => {
                assert!(error.kind() == NotNetcdf || error.to_string().contains("byte"), "{error}");
                noticed += 1;
            }
        }
    }
    assert!(noticed > 500);
    fs::write(&path, &sound[..sound.len() - 1]).unwrap();
    assert_fails(read(), Truncated, &["cut short", &sound.len().to_string()]);
}
