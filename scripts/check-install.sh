#!/usr/bin/env bash
# Install b3seg as users do, from a wheel and from the last commit, and run the demo outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH

python=$PWD/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

site_packages() {
    "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

check() {
    local name=$1 requirement=$2
    local env=$scratch/$name
    echo "Checking the install from $requirement"
    "$python" -m venv --without-pip "$env"
    "$python" -m pip --python "$env/bin/python" install --quiet --no-deps "$requirement"

    # Borrow .venv's dependencies, as torch takes gigabytes. Python reads no .pth file in a folder that
    # a .pth file adds, so .venv's editable b3seg stays out of sight.
    site_packages "$python" > "$(site_packages "$env/bin/python")/dependencies.pth"

    mkdir "$scratch/$name-demo"
    (
        cd "$scratch/$name-demo"
        origin=$("$env/bin/python" -c 'import b3seg; print(b3seg.__file__)')
        if [[ ! $origin -ef $(site_packages "$env/bin/python")/b3seg/__init__.py ]]; then
            echo "b3seg was imported from $origin, not from $env." >&2
            exit 1
        fi
        "$env/bin/python" -c 'from b3seg.editor.bundle import check_bundle; check_bundle()'
        "$env/bin/b3seg" demo
    )
}

# By way of the source archive, so that a file missing from either shows.
"$python" -m build --outdir "$scratch/dist" .
check wheel "$scratch"/dist/*.whl
check git "git+$("$python" -c 'from pathlib import Path; print(Path.cwd().as_uri())')"

echo "Checking that a build without Node.js succeeds, and lacks only the editor's page"
mkdir "$scratch/bare"
tar -xf "$scratch"/dist/*.tar.gz -C "$scratch/bare" --strip-components 1
PATH=$PWD/.venv/bin "$python" -m pip install --quiet --no-deps --target "$scratch/bare-site" "$scratch/bare"
message=$(cd "$scratch" && PYTHONPATH=$scratch/bare-site "$python" -m b3seg edit scene.ply 2>&1) || true
[[ $message == *"Install Node.js"* ]] || { echo "b3seg edit said: $message" >&2; exit 1; }
