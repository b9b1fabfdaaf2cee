use std::fs::{self, File};
use std::net::TcpStream;
use std::ops::Deref;
use std::path::PathBuf;

use crate::project::Process;
use crate::{Endpoint, Project, eventually, free_port};

/// `tieline serve --http`. It is also the [`Endpoint`] of a caller with no token.
pub struct HttpServer {
    endpoint: Endpoint,
    process: Process,
    log: PathBuf,
}

impl HttpServer {
    pub(crate) fn start(project: &Project) -> Self {
        Self::on(project, free_port().unwrap())
    }

    pub fn on(project: &Project, port: u16) -> Self {
        let (endpoint, log) = (Endpoint::on(port), project.path(&format!("{port}.log")));
        let mut command = project.command(&["serve", "--http", &endpoint.address()]);
        let process = command.stderr(File::create(&log).unwrap()).spawn();
        let mut server = Self {
            endpoint,
            process: Process(process.unwrap()),
            log,
        };
        eventually("the server listens", 30, || {
            assert!(!server.has_exited(), "{}", server.log());
            TcpStream::connect(server.address()).is_ok()
        });
        server
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    /// Sends SIGHUP, and returns the line in which the server says how that went.
    pub fn reload(&self) -> String {
        let before = self.log().len();
        let verdict = || {
            let log = self.log();
            let mut lines = log[before..].split_inclusive('\n');
            lines
                .find(|it| it.contains(" configuration") && it.ends_with('\n'))
                .map(String::from)
        };
        self.signal("HUP");
        eventually("the server reloads", 20, || verdict().is_some());
        verdict().unwrap()
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.0.try_wait().unwrap().is_some()
    }
}

impl Deref for HttpServer {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
