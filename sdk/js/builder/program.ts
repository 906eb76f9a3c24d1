/** A plugin's source, as the TypeScript compiler understands it. */

import { existsSync } from "node:fs";
import { join } from "node:path";

import ts from "typescript";

import { INDEX, isSdkSource } from "./paths.ts";
import { Problem } from "./problem.ts";
import type { Project } from "./project.ts";

const DEFAULTS: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2024,
  lib: ["lib.es2024.d.ts", "lib.esnext.disposable.d.ts", "lib.webworker.d.ts"],
  module: ts.ModuleKind.Preserve,
  strict: true,
  checkJs: true,
  skipLibCheck: true,
  types: [],
};

/** Without these, the SDK's source wouldn't compile, or a schema wouldn't tell what is optional. */
const FIXED: ts.CompilerOptions = {
  allowImportingTsExtensions: true,
  allowJs: true,
  noEmit: true,
  strictNullChecks: true,
};

/** A package that has no types is used as `any`. */
const UNTYPED_PACKAGE = 7016;

function refuse(diagnostics: readonly ts.Diagnostic[]): void {
  if (diagnostics.length === 0) return;
  const text = ts.formatDiagnostics(diagnostics, {
    getCanonicalFileName: (name) => name,
    getCurrentDirectory: () => process.cwd(),
    getNewLine: () => "\n",
  });
  const hint = text.includes("The 'this' context of type")
    ? "\nA handle has only the methods that its rights allow. Add the right to the parameter's type."
    : "";
  throw new Problem(`the plugin's types don't check:\n${text.trimEnd()}${hint}`);
}

function projectOptions(root: string): { options: ts.CompilerOptions; fileNames: string[] } {
  const path = join(root, "tsconfig.json");
  if (!existsSync(path)) return { options: {}, fileNames: [] };
  const file = ts.readJsonConfigFile(path, (name) => ts.sys.readFile(name));
  const parsed = ts.parseJsonSourceFileConfigFileContent(file, ts.sys, root, undefined, path);
  refuse(ts.getConfigFileParsingDiagnostics(parsed));
  return parsed;
}

/** Fails on a type error, since types are what keep a tool within the rights that it declares. */
export function compile({ root, source }: Project): ts.Program {
  const { options, fileNames } = projectOptions(root);
  const program = ts.createProgram(
    [source, ...fileNames.filter((name) => name.endsWith(".d.ts"))],
    {
      ...DEFAULTS,
      ...options,
      ...FIXED,
      paths: { ...options.paths, "haft-sdk": [INDEX] },
    },
  );
  const own = program
    .getSourceFiles()
    .filter((file) => !file.isDeclarationFile && !isSdkSource(file.fileName))
    .filter((file) => !program.isSourceFileFromExternalLibrary(file));
  refuse(own.flatMap((file) => program.getSyntacticDiagnostics(file)));
  refuse(
    own
      .flatMap((file) => program.getSemanticDiagnostics(file))
      .filter(({ code }) => code !== UNTYPED_PACKAGE),
  );
  return program;
}

/** The name of the SDK's class that `type` is an instance of. */
export function sdkClass(type: ts.Type): string | undefined {
  const symbol = type.getSymbol();
  const file = symbol?.declarations?.[0]?.getSourceFile().fileName;
  return symbol && file && symbol.flags & ts.SymbolFlags.Class && isSdkSource(file)
    ? symbol.name
    : undefined;
}

/** A union's members, or the type alone. */
export function alternatives(type: ts.Type): ts.Type[] {
  return type.isUnion() ? type.types : [type];
}

export function isAbsent(type: ts.Type): boolean {
  return Boolean(type.flags & (ts.TypeFlags.Undefined | ts.TypeFlags.Void | ts.TypeFlags.Never));
}
