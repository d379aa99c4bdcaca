"""OpenStack Swift with its S3 API, in one process on loopback. It prints its port when it is ready.

Arguments: an empty folder, the access key and the secret key.
"""
import logging.handlers
import os
import sys

# Swift has no setting that keeps it from logging to the machine's syslog. Its messages go to stderr instead.
syslog = logging.handlers.SysLogHandler
syslog.__init__ = lambda handler, *args, **kwargs: logging.Handler.__init__(handler)
syslog.emit = lambda handler, record: print(handler.format(record), file=sys.stderr)
syslog.close = logging.Handler.close
# Eventlet's own resolver is not needed on loopback, and fails on a machine without a name server.
os.environ['EVENTLET_NO_GREENDNS'] = 'yes'

import eventlet
import eventlet.wsgi
from swift.account import server as account
from swift.common import utils
from swift.common.middleware import listing_formats, slo, tempauth
from swift.common.middleware.s3api import s3api
from swift.common.ring import RingBuilder
from swift.common.wsgi import SwiftHttpProtocol
from swift.container import server as container
from swift.obj import mem_server
from swift.proxy import server as proxy

folder, access_key, secret_key = sys.argv[1:]
# A real installation has this in /etc/swift/swift.conf.
utils.HASH_PATH_SUFFIX = b'test'
os.mkdir(f'{folder}/disk')
CONF = {
    'swift_dir': folder,
    'devices': folder,
    'mount_check': 'false',
    'fallocate_reserve': '0',
    'account_autocreate': 'true',
    # A busy machine can miss the default of half a second.
    'conn_timeout': '30',
    'node_timeout': '60',
    'log_level': 'WARNING',
    f"user_{access_key.replace(':', '_')}": f'{secret_key} .admin',
}


class NoCache:
    """Stands in for memcached, without which Swift's sign-in does not run."""

    def get(self, *args, **kwargs):
        return None

    set = delete = get


def serve(app):
    socket = eventlet.listen(('127.0.0.1', 0), reuse_port=False)
    eventlet.spawn(eventlet.wsgi.server, socket, app, log_output=False, protocol=SwiftHttpProtocol)
    return socket.getsockname()[1]


for name, module in {'account': account, 'container': container, 'object': mem_server}.items():
    ring = RingBuilder(1, 1, 0)
    port = serve(module.app_factory(CONF))
    ring.add_dev({'region': 1, 'zone': 1, 'weight': 1, 'device': 'disk', 'ip': '127.0.0.1', 'port': port})
    ring.rebalance()
    ring.get_ring().save(f'{folder}/{name}.ring.gz')

api = proxy.Application(CONF)
for middleware in (slo, tempauth, s3api, listing_formats):
    api = middleware.filter_factory(CONF)(api)

print(serve(lambda env, respond: api({**env, 'swift.cache': NoCache()}, respond)), flush=True)
eventlet.Event().wait()
