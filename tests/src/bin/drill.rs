//! `drill soak WIRE,... JOBS [FIRST_SEED]` runs jobs with random faults, and fails if one breaks a
//! contract. `drill rank ...` is a rank of such a job, and `drill threads RANKS ...` is all of them.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use pinc_tests::drill::{self, Drill, Finding, Wire};

/// Jobs mostly wait.
const SIDE_BY_SIDE: usize = 4;

fn soak(wires: &[Wire], seeds: std::ops::Range<u64>) -> ExitCode {
    let seeds = Mutex::new(seeds);
    let run = |seed| {
        let drill = Drill::random(seed, wires);
        let result = drill.run();
        if let Err(finding) = &result {
            eprintln!("seed {seed}, {drill:?}: {finding}");
        }
        (drill.fault, result)
    };
    let work = || Vec::from_iter(std::iter::from_fn(|| seeds.lock().unwrap().next()).map(run));
    let results = thread::scope(|scope| {
        let workers = [(); SIDE_BY_SIDE].map(|()| scope.spawn(work));
        Vec::from_iter(workers.into_iter().flat_map(|worker| worker.join().unwrap()))
    });

    let mut table = BTreeMap::<String, (usize, usize, Option<Duration>)>::new();
    let [mut hangs, mut damaged, mut wrong] = [0; 3];
    for (fault, result) in &results {
        let (jobs, struck, slowest) = table.entry(format!("{fault:?}")).or_default();
        *jobs += 1;
        match result {
            Ok(it) => {
                (*struck, *slowest) = (*struck + usize::from(it.struck), it.delay.max(*slowest))
            }
            Err(Finding::Hang(_)) => hangs += 1,
            Err(Finding::Damage(_)) => damaged += 1,
            Err(Finding::Conduct(_)) => wrong += 1,
        }
    }
    println!("fault     jobs  struck  slowest error");
    for (fault, (jobs, struck, slowest)) in table {
        let slowest = slowest.map_or("none".into(), |it| format!("{:.2} s", it.as_secs_f64()));
        println!("{fault:8} {jobs:5} {struck:7} {slowest:>14}");
    }
    let jobs = results.len();
    println!("{jobs} jobs: {hangs} hangs, {damaged} damaged files, {wrong} wrong or late errors");
    ExitCode::from(u8::from(hangs + damaged + wrong > 0))
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(env::args().skip(1));
    let number = |index: usize| arguments.get(index).map_or(Ok(0), |it| it.parse::<u64>());
    let wire = |name| Wire::ALL.into_iter().find(|it| it.name() == name);
    let wires = arguments.get(1).and_then(|it| it.split(',').map(wire).collect::<Option<Vec<_>>>());
    match (arguments.first().map(String::as_str), wires, [1, 2, 3].map(number)) {
        (Some("rank"), ..) => drill::rank::main(&arguments[1..]),
        (Some("threads"), _, [Ok(size), ..]) => {
            drill::rank::threads(size as usize, &arguments[2..])
        }
        (Some("soak"), Some(wires), [_, Ok(jobs @ 1..), Ok(first)]) => {
            return soak(&wires, first..first + jobs);
        }
        _ => {
            eprintln!("usage: drill soak WIRE,... JOBS [FIRST_SEED]");
            eprintln!("wires: {}", Wire::ALL.map(Wire::name).join(", "));
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
