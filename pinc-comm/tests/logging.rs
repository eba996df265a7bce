//! A program's logger gets pinc's warnings.

use std::sync::Mutex;
use std::time::Duration;

use pinc_comm::World;

struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(format!(
            "{} {} {}",
            record.target(),
            record.level(),
            record.args()
        ));
    }

    fn flush(&self) {}
}

#[test]
fn a_long_wait_is_logged() {
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let job = |world: &World| {
        let mut hasty = world.duplicate()?;
        hasty.set_timeout(Duration::from_secs(3));
        while world.rank() == 1 && LINES.0.lock().unwrap().is_empty() {
            std::thread::sleep(Duration::from_millis(10));
        }
        hasty.barrier()
    };
    World::threads(2, job).unwrap();
    let line = LINES.0.lock().unwrap().remove(0);
    assert!(
        line.starts_with("pinc WARN pinc[0]: rank 0 waited") && line.contains("rank 1"),
        "{line}"
    );
}
