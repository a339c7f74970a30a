// splat-transform's side of formats.py: node formats_peer.mjs LIBRARY IN [OUT SPZ_VERSION]
// Prints the seconds of each run. It streams from and to the disk, as the tool's own command does.
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';

const [library, input, output, spzVersion] = process.argv.slice(2);
const st = await import(pathToFileURL(library));
st.logger.setVerbosity('quiet');

class FileStream extends st.ReadStream {
    constructor(file, start, end) {
        super(end - start);
        Object.assign(this, { file, start, end });
    }

    async pull(target) {
        const at = this.start + this.bytesRead;
        const count = fs.readSync(this.file, target, 0, Math.min(target.length, this.end - at), at);
        this.bytesRead += count;
        return count;
    }
}

const fileSystem = {
    async createSource(name) {
        const file = fs.openSync(name), { size } = fs.fstatSync(file);
        const read = (start = 0, end = size) => new FileStream(file, start, Math.min(end, size));
        return { size, seekable: true, read, close: () => fs.closeSync(file) };
    },
    async createWriter(name) {
        const file = fs.openSync(name, 'w');
        return {
            bytesWritten: 0,
            write(data) {
                fs.writeFileSync(file, data);
                this.bytesWritten += data.byteLength;
            },
            close() {
                fs.fsyncSync(file);
                fs.closeSync(file);
            },
            abort() {},
        };
    },
};

async function once() {
    const pool = st.createChunkDataPool();
    const options = { spzVersion: Number(spzVersion), sogVersion: 2, iterations: 10, lodSelect: [] };
    const [source] = await st.readFile({ filename: input, inputFormat: st.getInputFormat(input), options, fileSystem });
    if (output) {
        const outputFormat = st.getOutputFormat(output, options);
        await st.writeSource({ filename: output, outputFormat, source, pool, options }, fileSystem);
    } else {
        const { numGaussians, chunkSize, layouts } = source.meta;
        for (let chunkIndex = 0; chunkIndex * chunkSize < numGaussians; chunkIndex++) {
            const count = Math.min(chunkSize, numGaussians - chunkIndex * chunkSize);
            const layers = ['position', 'geometric', 'color'].map((name) => [name, pool.acquire(name, layouts[name], count)]);
            await source.read({ chunkIndex, ...Object.fromEntries(layers) });
            layers.forEach(([, data]) => data.release());
        }
    }
    await source.close();
}

for (;;) {
    const started = performance.now();
    await once();
    fs.writeSync(1, `${(performance.now() - started) / 1000}\n`);
}
