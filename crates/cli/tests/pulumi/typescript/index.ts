// A page with a random name and a secret in it. `fault` makes the program go wrong.

import * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";

interface Page {
    path: string;
    text: string;
}

function write(page: Page): Page {
    console.log("writing", page.text);
    require("fs").writeFileSync(page.path, page.text);
    return page;
}

const files: pulumi.dynamic.ResourceProvider = {
    async diff(_id: string, olds: Page, news: Page) {
        const replaces = olds.path !== news.path ? ["path"] : [];
        return { changes: replaces.length > 0 || olds.text !== news.text, replaces };
    },
    async create(page: Page) {
        return { id: page.path, outs: write(page) };
    },
    async update(_id: string, _olds: Page, news: Page) {
        return { outs: write(news) };
    },
    async delete(id: string) {
        require("fs").unlinkSync(id);
    },
};

class File extends pulumi.dynamic.Resource {
    declare readonly path: pulumi.Output<string>;
    declare readonly text: pulumi.Output<string>;

    constructor(name: string, path: pulumi.Input<string>, text: pulumi.Input<string>, parent?: pulumi.Resource) {
        super(files, name, { path, text }, { parent });
    }
}

class Site extends pulumi.ComponentResource {
    readonly page: File;

    constructor(name: string, words: number, text: pulumi.Input<string>) {
        super("site:index:Site", name);
        const pet = new random.RandomPet("pet", { length: words }, { parent: this });
        this.page = new File("page", pulumi.interpolate`${pet.id}.page`, text, this);
        this.registerOutputs({ pet });
    }
}

const config = new pulumi.Config();
const fault = config.get("fault");
const token = new random.RandomPassword("token", { length: 20, special: false });
let site: Site | undefined;
if (fault === "throw") {
    throw new Error("thrown on purpose");
} else if (fault === "kill") {
    token.id.apply(() => process.kill(process.pid, "SIGKILL"));
} else if (fault === "fail") {
    new File("dependent", "dependent.page", new File("broken", "no/such/folder", "text").path);
} else {
    const words = pulumi.interpolate`${config.get("greeting") ?? "hello"} ${config.requireSecret("password")} ${token.result}`;
    site = new Site("site", config.getNumber("words") ?? 1, words);
}

export const path = site?.page.path;
export const text = site?.page.text;
