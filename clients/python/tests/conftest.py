"""Sets Django up, with the tests from its source package. The tests here use the Curfew at CURFEW_URL."""

import subprocess
import sys
import tarfile
from pathlib import Path

import django
from django.conf import settings

DOWNLOADS = Path(__file__).parents[1] / "target"


def django_tests():
    """Django's wheel has no tests, so this fetches the source package of the installed version."""
    folder = DOWNLOADS / f"django-{django.__version__}"
    if not (folder / "tests/cache/tests.py").exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "django"]
        subprocess.run([*pip, "--dest", DOWNLOADS, f"django=={django.__version__}"], check=True)
        with tarfile.open(f"{folder}.tar.gz") as package:
            for member in package:
                if member.isfile() and member.name.startswith(f"{folder.name}/tests/cache/"):
                    path = folder / "tests/cache" / Path(member.name).name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(package.extractfile(member).read())
    return folder / "tests"


sys.path.append(str(django_tests()))
settings.configure(
    ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["cache"],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
    ROOT_URLCONF="test_django",
    SECRET_KEY="for tests",
    SESSION_ENGINE="django.contrib.sessions.backends.cache",
    USE_TZ=False,
)
django.setup()
