//! The `curfew` command.

use std::{ffi::c_long, io::Write, pin::pin, process::ExitCode};

use clap::Parser;
use curfew::{Clock, Command, Config, Flags, Server};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
/// Larger blocks go straight back to the system. Kept for reuse, they take a replica on 64 threads past 512 MiB.
const LARGEST_KEPT_KIB: c_long = 6 << 10;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_max_object_size, LARGEST_KEPT_KIB);
    let flags = Flags::parse();
    let outcome = match flags.command {
        Some(Command::Openapi) => std::io::stdout().write_all(curfew::openapi_json().as_bytes()).map_err(Into::into),
        Some(Command::Healthcheck) => curfew::check_health(flags.listen).await,
        None => serve(flags).await,
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn serve(flags: Flags) -> anyhow::Result<()> {
    curfew::start_logging(flags.log_format);
    // As PID 1, a signal that has no handler yet is dropped, and an embedded Redis can take long to load.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let mut stop = pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    });
    // Not one of the runtime's blocking threads, which the exit would wait for.
    let (report, started) = oneshot::channel();
    std::thread::spawn(|| {
        _ = report.send(Config::from_flags(flags).and_then(|config| Server::start(config, Clock::system())))
    });
    let server = tokio::select! {
        started = started => started??,
        () = &mut stop => return Ok(()),
    };
    let address = server.address();
    tracing::info!(%address, "listening; try http://{address}/docs");
    loop {
        tokio::select! {
            _ = hangup.recv() => server.reload(),
            () = &mut stop => break,
        }
    }
    server.stop();
    Ok(())
}
