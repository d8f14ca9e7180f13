"""nginx with Lua, as a cache on Redis or in its shared dictionary. nginx_cache.lua answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..client import Request
from ..process import HOST, Process, free_port, is_listening, scratch_folder, serving
from .redis import Redis
from .service import LIFETIME_SECONDS, Service

LUA_FOLDER = Path(__file__).parents[2]

CONFIG = """
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off;
pid nginx.pid;
worker_processes %(workers)d;
events { worker_connections 4096; }
http {
    access_log off;
    server_tokens off;
    default_type application/octet-stream;
    keepalive_requests 100000000;

    # A body stays in memory, in one piece. nginx allocates no more than the body's length.
    client_max_body_size 16m;
    client_body_buffer_size 16m;
    client_body_in_single_buffer on;

    # Each request finds an open connection to Redis, and reads a large reply in few steps.
    # A buffer of 64k measured better than 4k, 16k and 256k.
    lua_socket_pool_size 256;
    lua_socket_buffer_size 64k;

    # Only root may write to the default places.
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;

    lua_package_path "%(lua_folder)s/?.lua;;";
    lua_shared_dict values 256m;
    init_by_lua_block { require "nginx_cache" }
    server {
        listen %(host)s:%(port)d reuseport;
        location / { content_by_lua_block { require("nginx_cache").%(call)s } }
        location /ttl/ {
            content_by_lua_block { ngx.print(ngx.shared.values:ttl(ngx.var.uri:sub(5)) or 0) }
        }
    }
}
"""


class Dictionary(Service):
    def get(self, key: str) -> Request:
        return Request("GET", f"/{key}")

    def put(self, key: str, value: bytes) -> Request:
        return Request("PUT", f"/{key}", value)

    def increment(self, key: str) -> Request:
        return Request("POST", f"/{key}")

    def expires(self, key: str) -> bool:
        return float(self.send(Request("GET", f"/ttl/{key}"))) > 0


@dataclass(frozen=True)
class NginxOnRedis(Dictionary):
    redis: Redis

    def expires(self, key: str) -> bool:
        return int(self.redis.call("TTL", key)) > 0


@contextmanager
def start_nginx(workers: int, call: str) -> Iterator[tuple[int, Process]]:
    """`call` is the function of nginx_cache.lua that answers, with its arguments."""
    port = free_port()
    fields = {"workers": workers, "lua_folder": LUA_FOLDER, "host": HOST, "port": port}
    with scratch_folder() as folder:
        (folder / "nginx.conf").write_text(CONFIG % (fields | {"call": call}))
        command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        with serving(command, lambda: is_listening(port)) as process:
            yield port, process


@contextmanager
def start_nginx_on_redis(redis: Redis, workers: int) -> Iterator[Service]:
    call = f'on_redis("{HOST}", {redis.port}, {LIFETIME_SECONDS}, "{redis.load_increment()}")'
    with start_nginx(workers, call) as (port, process):
        yield NginxOnRedis(port, process, redis)


@contextmanager
def start_dictionary(_: Redis, workers: int) -> Iterator[Service]:
    with start_nginx(workers, f"in_dictionary({LIFETIME_SECONDS})") as (port, process):
        yield Dictionary(port, process)
