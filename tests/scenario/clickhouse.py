"""Debian's ClickHouse server, unpacked rather than installed, as shards on loopback."""
import pathlib
import socket
import subprocess
import urllib.request

from support import ROOT, run, tool, wait_until

UNPACKED = ROOT / "build" / "clickhouse"


def unpack():
    if not (UNPACKED / "usr").exists():
        UNPACKED.mkdir(parents=True, exist_ok=True)
        plan = run(tool("apt-get"), "install", "--simulate", "--no-install-recommends", "clickhouse-server").stdout
        packages = {"clickhouse-server", "clickhouse-common", *(line.split()[1] for line in plan.splitlines() if line.startswith("Inst "))}
        run("apt-get", "download", *packages, cwd=UNPACKED, timeout=600)
        for package in UNPACKED.glob("*.deb"):
            run("dpkg-deb", "-x", package, UNPACKED)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def query(port, text):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://127.0.0.1:{port}/", text.encode()).read().decode()


def answers(port):
    try:
        return query(port, "SELECT 1")
    except OSError:
        return False


def start_shards(start, count):
    """Returns their HTTP ports. They form the cluster "fleet"."""
    unpack()
    ports = [(free_port(), free_port()) for _ in range(count)]
    shards = "".join(f"<shard><replica><host>127.0.0.1</host><port>{native}</port></replica></shard>" for _, native in ports)
    libraries = ":".join({str(path.parent) for path in UNPACKED.rglob("*.so*")})
    for http, native in ports:
        home = pathlib.Path(f"shard-{http}").absolute()
        home.mkdir()
        (home / "config.xml").write_text(f"""<yandex>
            <listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{native}</tcp_port>
            <path>{home}/</path><tmp_path>{home}/tmp/</tmp_path><mark_cache_size>5368709120</mark_cache_size><timezone>UTC</timezone>
            <logger><console>1</console></logger><remote_servers><fleet>{shards}</fleet></remote_servers>
            <profiles><default/></profiles><quotas><default/></quotas>
            <users><default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default></users>
            </yandex>""")
        start("env", f"LD_LIBRARY_PATH={libraries}", next(UNPACKED.glob("usr/*bin/clickhouse-server")), f"--config-file={home}/config.xml",
              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for http, _ in ports:
        wait_until(lambda: answers(http))
    return [http for http, _ in ports]
