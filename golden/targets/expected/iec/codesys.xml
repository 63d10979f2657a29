<?xml version="1.0" encoding="utf-8"?>
<project xmlns="http://www.plcopen.org/xml/tc6_0200" xmlns:xhtml="http://www.w3.org/1999/xhtml">
  <fileHeader companyName="patterncc" productName="patterncc" productVersion="1" creationDateTime="2000-01-01T00:00:00"/>
  <contentHeader name="patterncc">
    <coordinateInfo>
      <fbd><scaling x="1" y="1"/></fbd>
      <ld><scaling x="1" y="1"/></ld>
      <sfc><scaling x="1" y="1"/></sfc>
    </coordinateInfo>
  </contentHeader>
  <types>
    <dataTypes>
      <dataType name="SettingsBank"><baseType><array><dimension lower="0" upper="479"/><baseType><INT/></baseType></array></baseType></dataType>
    </dataTypes>
    <pous>
      <pou name="Detector" pouType="functionBlock">
        <interface>
          <inputVars>
            <variable name="Start"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a cycle begins in this scan</xhtml></documentation></variable>
            <variable name="Tick"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sample is due</xhtml></documentation></variable>
            <variable name="In_Ps"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">in counts</xhtml></documentation></variable>
            <variable name="In_Pfv"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">in counts</xhtml></documentation></variable>
            <variable name="Abort"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the cycle is aborted</xhtml></documentation></variable>
            <variable name="Loaded"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">checked settings are active; always off in a program with no banks</xhtml></documentation></variable>
          </inputVars>
          <outputVars>
            <variable name="Verdict"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">0 running or none, 1.. the class, -1 not judged</xhtml></documentation></variable>
            <variable name="Decided"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the verdict was given in this scan</xhtml></documentation></variable>
            <variable name="Running"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">samples are being taken</xhtml></documentation></variable>
            <variable name="Sample"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">how many samples this cycle has taken</xhtml></documentation></variable>
            <variable name="Taken"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sample was taken in this scan</xhtml></documentation></variable>
            <variable name="SensorFault"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sensor has been faulty in this cycle</xhtml></documentation></variable>
            <variable name="Fault_Ps"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">faulty in this cycle</xhtml></documentation></variable>
            <variable name="Fault_Pfv"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">faulty in this cycle</xhtml></documentation></variable>
            <variable name="Walking"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the table engine is evaluating rows</xhtml></documentation></variable>
            <variable name="Raised"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarms raised in this scan</xhtml></documentation></variable>
          </outputVars>
          <inOutVars>
            <variable name="Settings"><type><derived name="SettingsBank"/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the settings in use</xhtml></documentation></variable>
          </inOutVars>
          <localVars>
            <variable name="iCursor"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the offset of the next row in the active settings</xhtml></documentation></variable>
            <variable name="aiLead"><type><array><dimension lower="0" upper="1"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the best score, and its class</xhtml></documentation></variable>
            <variable name="aiHistory"><type><array><dimension lower="0" upper="8"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">this cycle&#39;s samples</xhtml></documentation></variable>
            <variable name="aiFaults"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">sensors faulty in this cycle</xhtml></documentation></variable>
            <variable name="iRound1"><type><INT/></type></variable>
            <variable name="aiRow"><type><array><dimension lower="0" upper="4"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">this row; then its threshold and subtracted index</xhtml></documentation></variable>
            <variable name="iRowFlags"><type><INT/></type></variable>
            <variable name="xRowBelow"><type><BOOL/></type></variable>
            <variable name="xRowEqual"><type><BOOL/></type></variable>
            <variable name="xRowAbove"><type><BOOL/></type></variable>
            <variable name="xRowOrder"><type><BOOL/></type></variable>
            <variable name="xRowChain"><type><BOOL/></type></variable>
            <variable name="xRowVote"><type><BOOL/></type></variable>
            <variable name="xRowPick"><type><BOOL/></type></variable>
            <variable name="xRowExtra"><type><BOOL/></type></variable>
            <variable name="aiTally"><type><array><dimension lower="0" upper="4"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sample, a zero, the score, and this row&#39;s value</xhtml></documentation></variable>
            <variable name="aiWindow"><type><array><dimension lower="0" upper="1"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">samples left to add, and the added index</xhtml></documentation></variable>
            <variable name="diSum"><type><DINT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the signed sum of this row&#39;s samples</xhtml></documentation></variable>
            <variable name="iRound2"><type><INT/></type></variable>
            <variable name="xFailed"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a test of this rule has failed</xhtml></documentation></variable>
            <variable name="xMatched"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a rule has matched in this cycle</xhtml></documentation></variable>
          </localVars>
        </interface>
        <body>
          <ST>
            <xhtml xmlns="http://www.w3.org/1999/xhtml">(* Generated by patterncc. Do not edit. *)
(* Verdicts: -1 not judged, 0 none, 1 normal, 2 leak, 3 blockage *)

(* Begin a cycle *)
IF Start THEN
    Verdict := 0;
    Sample := 0;
    iCursor := 3;
    aiLead[0] := -32767;
END_IF;
Running := (Running AND (Sample &lt; 4) AND NOT Abort) OR Start;
(* Take a sample *)
Taken := Running AND Tick AND NOT Start;
IF Taken THEN Sample := Sample + 1; END_IF;
IF Taken THEN
    aiHistory[Sample] := In_Ps;
    aiHistory[Sample + 4] := In_Pfv;
END_IF;
(* Ps is valid from -0.0999 to 0.2999 bar *)
Fault_Ps := ((((In_Ps &lt; 1) OR (In_Ps &gt; 3999)) AND Taken) OR Fault_Ps) AND NOT Start;
(* Pfv is valid from -0.0999 to 0.2999 bar *)
Fault_Pfv := ((((In_Pfv &lt; 1) OR (In_Pfv &gt; 3999)) AND Taken) OR Fault_Pfv) AND NOT Start;
SensorFault := Fault_Ps OR Fault_Pfv;
Raised := 0;
aiFaults[0] := 1 * BOOL_TO_INT(Fault_Ps) + 2 * BOOL_TO_INT(Fault_Pfv);
(* The rule engine: one row of the table each time *)
FOR iRound1 := 1 TO 8 DO
    IF (NOT Running AND NOT Walking) OR NOT Loaded THEN EXIT; END_IF;
    (* Fetch and decode the row *)
    aiRow[0] := Settings[iCursor];
    aiRow[1] := Settings[iCursor + 1];
    aiRow[2] := Settings[iCursor + 2];
    aiRow[3] := Settings[iCursor + 3];
    iRowFlags := aiRow[1];
    xRowBelow := (INT_TO_WORD(iRowFlags) AND 16#0001) &lt;&gt; 16#0000;
    xRowEqual := (INT_TO_WORD(iRowFlags) AND 16#0002) &lt;&gt; 16#0000;
    xRowAbove := (INT_TO_WORD(iRowFlags) AND 16#0004) &lt;&gt; 16#0000;
    xRowOrder := (INT_TO_WORD(iRowFlags) AND 16#0008) &lt;&gt; 16#0000;
    xRowChain := (INT_TO_WORD(iRowFlags) AND 16#0010) &lt;&gt; 16#0000;
    xRowVote := (INT_TO_WORD(iRowFlags) AND 16#0020) &lt;&gt; 16#0000;
    xRowPick := (INT_TO_WORD(iRowFlags) AND 16#0040) &lt;&gt; 16#0000;
    xRowExtra := (INT_TO_WORD(iRowFlags) AND 16#0080) &lt;&gt; 16#0000;
    aiTally[4] := aiRow[1] - (aiRow[1] / 256) * 256;
    aiTally[3] := aiRow[1] / 256;
    aiWindow[1] := aiRow[0] - (aiRow[0] / 9) * 9;
    aiWindow[0] := aiRow[0] / 9;
    aiRow[4] := aiRow[3] - (aiRow[3] / 9) * 9;
    aiRow[3] := aiRow[3] / 9;
    diSum := 65536;
    (* Sum the row&#39;s samples *)
    FOR iRound2 := 1 TO 64 DO
        IF aiWindow[0] &lt;= 0 THEN EXIT; END_IF;
        aiTally[0] := aiHistory[aiWindow[1]];
        diSum := diSum + (INT_TO_DINT(aiTally[1]) * 65536 + WORD_TO_DINT(INT_TO_WORD(aiTally[0])));
        aiWindow[1] := aiWindow[1] + 1;
        aiWindow[0] := aiWindow[0] - 1;
        IF aiRow[4] &gt; 0 THEN
            aiTally[0] := aiHistory[aiRow[4]];
            diSum := diSum - (INT_TO_DINT(aiTally[1]) * 65536 + WORD_TO_DINT(INT_TO_WORD(aiTally[0])));
            aiRow[4] := aiRow[4] + 1;
        END_IF;
    END_FOR;
    (* Compare the sum with the threshold *)
    xFailed := (xRowChain AND xFailed) OR (xRowBelow
            AND (diSum &lt; (INT_TO_DINT(aiRow[3]) * 65536 + WORD_TO_DINT(INT_TO_WORD(aiRow[2])))))
            OR (xRowEqual
            AND (diSum = (INT_TO_DINT(aiRow[3]) * 65536 + WORD_TO_DINT(INT_TO_WORD(aiRow[2])))))
            OR (xRowAbove
            AND (diSum &gt; (INT_TO_DINT(aiRow[3]) * 65536 + WORD_TO_DINT(INT_TO_WORD(aiRow[2])))));
    (* Record the best score and its class *)
    IF NOT xFailed AND xRowPick AND (aiTally[2] &gt;= aiLead[0]) THEN
        aiLead[0] := aiTally[2];
        aiLead[1] := aiTally[3];
    END_IF;
    (* Count a vote *)
    IF NOT xFailed AND xRowVote THEN aiTally[2] := aiTally[2] + aiTally[3]; END_IF;
    xMatched := ((NOT xFailed AND xRowVote) OR xMatched) AND NOT Start;
    IF xRowPick THEN
        aiTally[1] := 0;
        aiTally[2] := 0;
    END_IF;
    IF NOT xFailed AND xRowExtra THEN aiTally[2] := aiTally[2] + aiRow[2]; END_IF;
    (* Raise an ALARM rule, unless one of its sensors is faulty *)
    IF xRowOrder AND xRowEqual AND NOT xFailed THEN
        aiTally[0] := WORD_TO_INT(INT_TO_WORD(aiFaults[0]) AND INT_TO_WORD(aiRow[2]));
    END_IF;
    IF xRowOrder AND xRowEqual AND NOT xFailed AND (aiTally[0] = 0) THEN
        Raised := WORD_TO_INT(INT_TO_WORD(Raised) OR INT_TO_WORD(aiTally[3]));
    END_IF;
    (* Give the verdict *)
    Decided := xRowOrder AND xRowBelow;
    IF Decided THEN Verdict := aiLead[1]; END_IF;
    IF Decided AND NOT xMatched THEN Verdict := aiRow[2]; END_IF;
    (* Advance to the next row, or wait for a sample *)
    Walking := NOT xRowOrder OR NOT xRowAbove OR (aiRow[2] &lt;= Sample);
    IF Walking THEN iCursor := iCursor + 4; END_IF;
    IF NOT Walking OR Decided THEN EXIT; END_IF;
END_FOR;
(* Not judged *)
IF (Decided AND SensorFault) OR NOT Loaded THEN Verdict := -1; END_IF;
</xhtml>
          </ST>
        </body>
      </pou>
      <pou name="Main" pouType="program">
        <interface>
          <localVars retain="true">
            <variable name="iCycles"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">counts cycle starts from 1 to 16384, and wraps around</xhtml></documentation></variable>
            <variable name="iUnjudged"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">cycles started since the last verdict</xhtml></documentation></variable>
            <variable name="iActiveBank"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the bank that holds the settings: 0 or 1</xhtml></documentation></variable>
            <variable name="iFirstVersion"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the settings version at the first alarm</xhtml></documentation></variable>
            <variable name="iFirstSample"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">how many samples had been taken at the first alarm</xhtml></documentation></variable>
            <variable name="iAgeMark"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">marks the crop age as valid</xhtml></documentation></variable>
            <variable name="diAge"><type><DINT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the crop age, in seconds</xhtml></documentation></variable>
            <variable name="aiSteps"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">each loop&#39;s step, from 1; 0 between rounds</xhtml></documentation></variable>
            <variable name="adiStepEnds"><type><array><dimension lower="0" upper="0"/><baseType><DINT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the age at which each loop&#39;s step ends</xhtml></documentation></variable>
            <variable name="adiNextRounds"><type><array><dimension lower="0" upper="0"/><baseType><DINT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the age at which each loop repeats</xhtml></documentation></variable>
            <variable name="aiLatched"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarms not yet reset</xhtml></documentation></variable>
            <variable name="aiAcknowledged"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">latched alarms that were acknowledged</xhtml></documentation></variable>
            <variable name="aiFirst"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the first alarm since the last full reset</xhtml></documentation></variable>
            <variable name="aiBank0"><type><array><dimension lower="0" upper="479"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">retained settings</xhtml></documentation></variable>
            <variable name="aiBank1"><type><array><dimension lower="0" upper="479"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">retained settings</xhtml></documentation></variable>
            <variable name="aiFirstHistory"><type><array><dimension lower="0" upper="8"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the samples at the first alarm</xhtml></documentation></variable>
          </localVars>
          <localVars>
            <variable name="xIoStartOfACycle" address="%IX0.0"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">start of a cycle</xhtml></documentation></variable>
            <variable name="iIoPs" address="%IW0"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">Ps</xhtml></documentation></variable>
            <variable name="iIoPfv" address="%IW1"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">Pfv</xhtml></documentation></variable>
            <variable name="xIoHorn" address="%QX0.0"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">horn</xhtml></documentation></variable>
            <variable name="iIoVerdict" address="%MW0"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">verdict</xhtml></documentation></variable>
          </localVars>
          <localVars>
            <variable name="iLayoutId"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">fingerprint of the plant and of this layout</xhtml></documentation></variable>
            <variable name="iProgramId"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">fingerprint of the inline rules, or of the table engine</xhtml></documentation></variable>
            <variable name="iRecipeId"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">fingerprint of the recipe&#39;s structure; 0 without one</xhtml></documentation></variable>
            <variable name="iPresetWords"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">how many words at the end of a bank are presets</xhtml></documentation></variable>
            <variable name="iVerdict"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">as the plant&#39;s verdict word, but for bench cycles too</xhtml></documentation></variable>
            <variable name="iSample"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">how many samples this cycle has taken</xhtml></documentation></variable>
            <variable name="diNewAge"><type><DINT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the crop age for a resume command, in seconds</xhtml></documentation></variable>
            <variable name="aiReadings"><type><array><dimension lower="0" upper="1"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">each sensor now, in counts; written in bench mode</xhtml></documentation></variable>
            <variable name="aiHistory"><type><array><dimension lower="0" upper="8"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">this cycle&#39;s samples</xhtml></documentation></variable>
            <variable name="aiLive"><type><derived name="SettingsBank"/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the settings in use</xhtml></documentation></variable>
            <variable name="aiInbox"><type><array><dimension lower="0" upper="479"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">where an upload is staged</xhtml></documentation></variable>
            <variable name="aiSeen"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarms raised since this cycle began</xhtml></documentation></variable>
            <variable name="iQuiet"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">seconds since the last start</xhtml></documentation></variable>
            <variable name="iStatus"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">state bits</xhtml></documentation></variable>
            <variable name="iCommand"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">command bits</xhtml></documentation></variable>
            <variable name="aiFaults"><type><array><dimension lower="0" upper="0"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">sensors faulty in this cycle</xhtml></documentation></variable>
            <variable name="xBlink"><type><BOOL/></type></variable>
            <variable name="xFirstScan"><type><BOOL/></type><initialValue><simpleValue value="TRUE"/></initialValue></variable>
            <variable name="iAsked"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the command that this scan executes</xhtml></documentation></variable>
            <variable name="iCommitAsked"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">scratch</xhtml></documentation></variable>
            <variable name="iCopied"><type><INT/></type></variable>
            <variable name="xPending"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a commit waits for the cycle to end</xhtml></documentation></variable>
            <variable name="xCommitCommand"><type><BOOL/></type></variable>
            <variable name="xAcknowledgeCommand"><type><BOOL/></type></variable>
            <variable name="xResetCommand"><type><BOOL/></type></variable>
            <variable name="xBenchCommand"><type><BOOL/></type></variable>
            <variable name="xLeaveCommand"><type><BOOL/></type></variable>
            <variable name="xStartCommand"><type><BOOL/></type></variable>
            <variable name="xTickCommand"><type><BOOL/></type></variable>
            <variable name="xBeginCommand"><type><BOOL/></type></variable>
            <variable name="xResumeCommand"><type><BOOL/></type></variable>
            <variable name="xHeartbeat"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">changes every half second</xhtml></documentation></variable>
            <variable name="xBeforeSecond"><type><BOOL/></type></variable>
            <variable name="xSecond"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">on for one scan each second</xhtml></documentation></variable>
            <variable name="iInboxChanged"><type><INT/></type></variable>
            <variable name="xInBank1"><type><BOOL/></type></variable>
            <variable name="xChecking"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the inbox is checked in this scan</xhtml></documentation></variable>
            <variable name="xRunning"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">samples are being taken</xhtml></documentation></variable>
            <variable name="xWalking"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the table engine is evaluating rows</xhtml></documentation></variable>
            <variable name="diChecksum"><type><DINT/></type></variable>
            <variable name="iPosition"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the word of the inbox being checked</xhtml></documentation></variable>
            <variable name="iRound1"><type><INT/></type></variable>
            <variable name="iWord"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">scratch</xhtml></documentation></variable>
            <variable name="iWeight"><type><INT/></type></variable>
            <variable name="diWidened"><type><DINT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">scratch</xhtml></documentation></variable>
            <variable name="xInboxGood"><type><BOOL/></type></variable>
            <variable name="iLiveChanged"><type><INT/></type></variable>
            <variable name="xLoaded"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">checked settings are active; always off in a program with no banks</xhtml></documentation></variable>
            <variable name="xBeforeStartEdge"><type><BOOL/></type></variable>
            <variable name="xStartEdge"><type><BOOL/></type></variable>
            <variable name="xBench"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a tool supplies the sensor readings</xhtml></documentation></variable>
            <variable name="tonBenchSilence"><type><derived name="TON"/></type></variable>
            <variable name="xStart"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a cycle begins in this scan</xhtml></documentation></variable>
            <variable name="xTrial"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the samples and the verdict are those of a bench cycle</xhtml></documentation></variable>
            <variable name="xAbort"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the cycle is aborted</xhtml></documentation></variable>
            <variable name="tonCycleTime"><type><derived name="TON"/></type></variable>
            <variable name="aiPeriods"><type><array><dimension lower="0" upper="1"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">whole periods since the start</xhtml></documentation></variable>
            <variable name="xTick"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sample is due</xhtml></documentation></variable>
            <variable name="xDecided"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the verdict was given in this scan</xhtml></documentation></variable>
            <variable name="xTaken"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sample was taken in this scan</xhtml></documentation></variable>
            <variable name="xFaulty"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">a sensor has been faulty in this cycle</xhtml></documentation></variable>
            <variable name="xFaultOfPs"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">faulty in this cycle</xhtml></documentation></variable>
            <variable name="xFaultOfPfv"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">faulty in this cycle</xhtml></documentation></variable>
            <variable name="iRaised0"><type><INT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarms raised in this scan</xhtml></documentation></variable>
            <variable name="iHistoryChanged"><type><INT/></type></variable>
            <variable name="xRaise13"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 13 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise14"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 14 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise8"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 8 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise9"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 9 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise11"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 11 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise10"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 10 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise1"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 1 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise2"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 2 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise3"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 3 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise4"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 4 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise5"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 5 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise6"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 6 is raised in this scan</xhtml></documentation></variable>
            <variable name="xRaise7"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">alarm 7 is raised in this scan</xhtml></documentation></variable>
            <variable name="iFirstHistoryChanged"><type><INT/></type></variable>
            <variable name="xHealthy"><type><BOOL/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">no alarm is latched, and bench mode is off</xhtml></documentation></variable>
            <variable name="diLowHalf"><type><DINT/></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">scratch</xhtml></documentation></variable>
            <variable name="tDue"><type><TIME/></type></variable>
            <variable name="tBlinkLate"><type><TIME/></type></variable>
            <variable name="tonBlink"><type><derived name="TON"/></type></variable>
            <variable name="fbDetector"><type><derived name="Detector"/></type></variable>
            <variable name="mbRegisters"><type><array><dimension lower="0" upper="1008"/><baseType><INT/></baseType></array></type><documentation><xhtml xmlns="http://www.w3.org/1999/xhtml">the Modbus holding registers</xhtml></documentation></variable>
          </localVars>
        </interface>
        <body>
          <ST>
            <xhtml xmlns="http://www.w3.org/1999/xhtml">(* Generated by patterncc. Do not edit. *)
(* Verdicts: -1 not judged, 0 none, 1 normal, 2 leak, 3 blockage *)

(* A square wave of 1 s. The timer restarts in the same scan; tBlinkLate keeps its overrun. *)
tonBlink(IN := TRUE, PT := T#10s);
IF tonBlink.ET + tBlinkLate &gt;= T#500ms THEN
    tBlinkLate := tonBlink.ET + tBlinkLate - T#500ms;
    xBlink := NOT xBlink;
    tonBlink(IN := FALSE, PT := T#10s);
    tonBlink(IN := TRUE, PT := T#10s);
END_IF;

(* ---- From Modbus ---- *)
(* Discard a command from before a power cut *)
IF xFirstScan THEN mbRegisters[14] := 0; END_IF;
iAsked := mbRegisters[14];
iCommand := iAsked;
IF iAsked &lt;&gt; 0 THEN
    diNewAge := (INT_TO_DINT(mbRegisters[8]) * 65536 + WORD_TO_DINT(INT_TO_WORD(mbRegisters[7])));
    aiReadings[0] := mbRegisters[9];
    aiReadings[1] := mbRegisters[10];
END_IF;
iCommitAsked := WORD_TO_INT(INT_TO_WORD(iAsked) AND 16#0001);
(* A pending commit can still be cancelled *)
IF (iCommitAsked &lt;&gt; 0) OR xPending THEN
    FOR iCopied := 0 TO 479 DO aiInbox[iCopied] := mbRegisters[31 + iCopied]; END_FOR;
END_IF;

(* ---- Identity ---- *)
(* Fingerprints, by which a tool identifies this program *)
IF xFirstScan THEN
    iLayoutId := 23581;
    iProgramId := 23500;
END_IF;
xCommitCommand := (INT_TO_WORD(iCommand) AND 16#0001) &lt;&gt; 16#0000;
xAcknowledgeCommand := (INT_TO_WORD(iCommand) AND 16#0002) &lt;&gt; 16#0000;
xResetCommand := (INT_TO_WORD(iCommand) AND 16#0004) &lt;&gt; 16#0000;
xBenchCommand := (INT_TO_WORD(iCommand) AND 16#0008) &lt;&gt; 16#0000;
xLeaveCommand := (INT_TO_WORD(iCommand) AND 16#0010) &lt;&gt; 16#0000;
xStartCommand := (INT_TO_WORD(iCommand) AND 16#0020) &lt;&gt; 16#0000;
xTickCommand := (INT_TO_WORD(iCommand) AND 16#0040) &lt;&gt; 16#0000;
xBeginCommand := (INT_TO_WORD(iCommand) AND 16#0080) &lt;&gt; 16#0000;
xResumeCommand := (INT_TO_WORD(iCommand) AND 16#0100) &lt;&gt; 16#0000;
(* Heartbeat *)
xHeartbeat := xBlink;
xSecond := xBlink AND NOT xBeforeSecond;
xBeforeSecond := xBlink;

(* ---- Settings ---- *)
(* Load the retained settings *)
IF xFirstScan THEN
    FOR iCopied := 0 TO 479 DO aiInbox[iCopied] := aiBank0[iCopied]; END_FOR;
    iInboxChanged := 1;
END_IF;
xInBank1 := iActiveBank &lt;&gt; 0;
IF xInBank1 AND xFirstScan THEN
    FOR iCopied := 0 TO 479 DO aiInbox[iCopied] := aiBank1[iCopied]; END_FOR;
    iInboxChanged := 1;
END_IF;
(* Check the inbox, but only between cycles *)
xPending := (xPending AND NOT xChecking) OR xFirstScan OR xCommitCommand;
xChecking := xPending AND NOT xRunning AND NOT xWalking;
IF xChecking THEN
    diChecksum := 24087581;
    iPosition := 2;
END_IF;
FOR iRound1 := 1 TO 478 DO
    IF NOT xChecking THEN EXIT; END_IF;
    iWord := aiInbox[iPosition];
    iWeight := WORD_TO_INT(INT_TO_WORD(iPosition) OR 16#FF80);
    diWidened := INT_TO_DINT(iWord) * INT_TO_DINT(iWeight);
    diChecksum := diChecksum + diWidened;
    iPosition := iPosition + 1;
END_FOR;
(* Activate and retain the checked settings *)
xInboxGood := xChecking
        AND (diChecksum = (INT_TO_DINT(aiInbox[1]) * 65536 + WORD_TO_DINT(INT_TO_WORD(aiInbox[0]))));
IF xInboxGood THEN
    FOR iCopied := 0 TO 479 DO aiLive[iCopied] := aiInbox[iCopied]; END_FOR;
    iLiveChanged := 1;
END_IF;
(* The bank in use is never written: one word switches to the other *)
IF xInboxGood AND xInBank1 THEN
    FOR iCopied := 0 TO 479 DO aiBank0[iCopied] := aiInbox[iCopied]; END_FOR;
    iActiveBank := 0;
END_IF;
IF xInboxGood AND NOT xInBank1 THEN
    FOR iCopied := 0 TO 479 DO aiBank1[iCopied] := aiInbox[iCopied]; END_FOR;
    iActiveBank := 1;
END_IF;
xLoaded := xInboxGood OR xLoaded;

(* ---- Start and sample clock ---- *)
(* A signal that is on at power-up starts no cycle *)
xStartEdge := xIoStartOfACycle AND NOT xBeforeStartEdge;
xBeforeStartEdge := xIoStartOfACycle;
(* In bench mode, a tool supplies the sensor readings *)
xBench := ((xBenchCommand AND NOT xRunning AND NOT xWalking) OR xBench) AND ((NOT tonBenchSilence.Q
        AND NOT xLeaveCommand) OR xWalking) AND NOT xStartEdge;
tonBenchSilence(IN := xBench AND NOT xBenchCommand, PT := T#30s);
IF NOT xBench THEN
    aiReadings[0] := iIoPs;
    aiReadings[1] := iIoPfv;
END_IF;
xStart := ((xStartCommand AND xBench) OR xStartEdge) AND NOT xFirstScan;
xTrial := (xStart OR xTrial) AND NOT xStartEdge;
xAbort := xTrial AND NOT xBench;
(* One timer runs through the whole cycle, so that samples cannot drift *)
tonCycleTime(IN := xRunning AND NOT xStart, PT := T#4s);
IF NOT (xRunning AND NOT xStart) THEN
    tDue := T#1s;
    aiPeriods[0] := 0;
ELSIF tonCycleTime.ET &gt;= tDue THEN
    tDue := tDue + T#1s;
    aiPeriods[0] := aiPeriods[0] + 1;
END_IF;
xTick := ((aiPeriods[0] &gt; iSample) AND NOT xBench) OR (xTickCommand AND xBench);

(* ---- Detector ---- *)
fbDetector(Start := xStart, Tick := xTick, In_Ps := aiReadings[0], In_Pfv := aiReadings[1],
        Abort := xAbort, Loaded := xLoaded, Settings := aiLive);
iVerdict := fbDetector.Verdict;
xDecided := fbDetector.Decided;
xRunning := fbDetector.Running;
iSample := fbDetector.Sample;
xTaken := fbDetector.Taken;
xFaulty := fbDetector.SensorFault;
xFaultOfPs := fbDetector.Fault_Ps;
xFaultOfPfv := fbDetector.Fault_Pfv;
xWalking := fbDetector.Walking;
iRaised0 := fbDetector.Raised;
IF xTaken THEN
    aiHistory[iSample] := aiReadings[0];
    aiHistory[iSample + 4] := aiReadings[1];
    iHistoryChanged := 1;
END_IF;

(* ---- Alarms ---- *)
(* Alarm 13, leak *)
xRaise13 := xDecided AND (iVerdict = 2);
(* Alarm 14, blockage *)
xRaise14 := xDecided AND (iVerdict = 3);
(* Alarm 8, sensor fault: a reading was outside its valid range: check the wiring *)
xRaise8 := xTaken AND xFaulty;
(* Alarm 9, not judged: several cycles in a row got no verdict, or a pending verdict was lost *)
xRaise9 := ((xDecided AND xFaulty) OR xStart) AND (iUnjudged &gt;= 3);
IF (xDecided AND NOT xFaulty) OR xRaise9 THEN iUnjudged := 0; END_IF;
(* Count the cycle *)
IF xStart THEN
    iUnjudged := iUnjudged + 1;
    iCycles := WORD_TO_INT(INT_TO_WORD(iCycles) AND 16#3FFF);
    iCycles := iCycles + 1;
    aiSeen[0] := 0;
    iQuiet := 0;
END_IF;
(* Alarm 11, overdue: no cycle has started for too long *)
xRaise11 := iQuiet &gt; 28800;
IF xSecond AND NOT xRaise11 THEN iQuiet := iQuiet + 1; END_IF;
(* Alarm 10, no settings: no rules or timers are loaded: upload them *)
xRaise10 := NOT xLoaded;
(* Acknowledge *)
IF xAcknowledgeCommand THEN aiAcknowledged[0] := aiLatched[0]; END_IF;
(* Reset the acknowledged alarms *)
IF xResetCommand THEN
    aiLatched[0] := WORD_TO_INT(INT_TO_WORD(aiLatched[0]) XOR INT_TO_WORD(aiAcknowledged[0]));
    aiAcknowledged[0] := 0;
END_IF;
xRaise1 := (INT_TO_WORD(iRaised0) AND 16#0001) &lt;&gt; 16#0000;
xRaise2 := (INT_TO_WORD(iRaised0) AND 16#0002) &lt;&gt; 16#0000;
xRaise3 := (INT_TO_WORD(iRaised0) AND 16#0004) &lt;&gt; 16#0000;
xRaise4 := (INT_TO_WORD(iRaised0) AND 16#0008) &lt;&gt; 16#0000;
xRaise5 := (INT_TO_WORD(iRaised0) AND 16#0010) &lt;&gt; 16#0000;
xRaise6 := (INT_TO_WORD(iRaised0) AND 16#0020) &lt;&gt; 16#0000;
xRaise7 := (INT_TO_WORD(iRaised0) AND 16#0040) &lt;&gt; 16#0000;
iRaised0 := 1 * BOOL_TO_INT(xRaise1) + 2 * BOOL_TO_INT(xRaise2) + 4 * BOOL_TO_INT(xRaise3)
        + 8 * BOOL_TO_INT(xRaise4) + 16 * BOOL_TO_INT(xRaise5) + 32 * BOOL_TO_INT(xRaise6)
        + 64 * BOOL_TO_INT(xRaise7) + 128 * BOOL_TO_INT(xRaise8) + 256 * BOOL_TO_INT(xRaise9)
        + 512 * BOOL_TO_INT(xRaise10) + 1024 * BOOL_TO_INT(xRaise11) + 4096 * BOOL_TO_INT(xRaise13)
        + 8192 * BOOL_TO_INT(xRaise14);
(* Record the first-out data until an alarm latches *)
IF aiLatched[0] = 0 THEN
    aiFirst[0] := iRaised0;
    iFirstVersion := aiLive[2];
    iFirstSample := iSample;
    FOR iCopied := 0 TO 8 DO aiFirstHistory[iCopied] := aiHistory[iCopied]; END_FOR;
    iFirstHistoryChanged := 1;
END_IF;
(* Latch *)
IF NOT xBench THEN
    aiLatched[0] := WORD_TO_INT(INT_TO_WORD(aiLatched[0]) OR INT_TO_WORD(iRaised0));
END_IF;
aiSeen[0] := WORD_TO_INT(INT_TO_WORD(aiSeen[0]) OR INT_TO_WORD(iRaised0));
(* Healthy: no alarm is latched, and bench mode is off *)
xHealthy := (aiLatched[0] = 0) AND NOT xBench;
(* On until every alarm is acknowledged *)
xIoHorn := aiLatched[0] &lt;&gt; aiAcknowledged[0];

(* ---- Verdict and status ---- *)
(* Output the verdict, except for bench cycles *)
IF NOT xTrial THEN iIoVerdict := iVerdict; END_IF;
(* Update the status, and clear the executed commands *)
iStatus := 1 * BOOL_TO_INT(xRunning) + 2 * BOOL_TO_INT(xWalking) + 4 * BOOL_TO_INT(xFaulty)
        + 8 * BOOL_TO_INT(xLoaded) + 16 * BOOL_TO_INT(xPending) + 32 * BOOL_TO_INT(xBench)
        + 64 * BOOL_TO_INT(xTrial) + 128 * BOOL_TO_INT(xHeartbeat) + 256 * BOOL_TO_INT(xHealthy);
aiFaults[0] := 1 * BOOL_TO_INT(xFaultOfPs) + 2 * BOOL_TO_INT(xFaultOfPfv);
iCommand := 0;

(* ---- To Modbus ---- *)
mbRegisters[1] := iLayoutId;
mbRegisters[2] := iProgramId;
mbRegisters[3] := iRecipeId;
mbRegisters[4] := iPresetWords;
mbRegisters[5] := iVerdict;
mbRegisters[6] := iSample;
mbRegisters[11] := aiSeen[0];
mbRegisters[12] := iQuiet;
mbRegisters[13] := iStatus;
mbRegisters[15] := aiFaults[0];
mbRegisters[16] := iCycles;
mbRegisters[17] := iUnjudged;
mbRegisters[18] := iFirstVersion;
mbRegisters[19] := iFirstSample;
mbRegisters[20] := iAgeMark;
diLowHalf := diAge - (diAge / 65536) * 65536;
IF diLowHalf &lt; 0 THEN diLowHalf := diLowHalf + 65536; END_IF;
mbRegisters[21] := WORD_TO_INT(DINT_TO_WORD(diLowHalf));
mbRegisters[22] := DINT_TO_INT((diAge - diLowHalf) / 65536);
mbRegisters[23] := aiSteps[0];
diLowHalf := adiStepEnds[0] - (adiStepEnds[0] / 65536) * 65536;
IF diLowHalf &lt; 0 THEN diLowHalf := diLowHalf + 65536; END_IF;
mbRegisters[24] := WORD_TO_INT(DINT_TO_WORD(diLowHalf));
mbRegisters[25] := DINT_TO_INT((adiStepEnds[0] - diLowHalf) / 65536);
diLowHalf := adiNextRounds[0] - (adiNextRounds[0] / 65536) * 65536;
IF diLowHalf &lt; 0 THEN diLowHalf := diLowHalf + 65536; END_IF;
mbRegisters[26] := WORD_TO_INT(DINT_TO_WORD(diLowHalf));
mbRegisters[27] := DINT_TO_INT((adiNextRounds[0] - diLowHalf) / 65536);
mbRegisters[28] := aiLatched[0];
mbRegisters[29] := aiAcknowledged[0];
mbRegisters[30] := aiFirst[0];
IF NOT xBench THEN
    mbRegisters[9] := aiReadings[0];
    mbRegisters[10] := aiReadings[1];
END_IF;
IF xFirstScan OR (iInboxChanged &lt;&gt; 0) THEN
    FOR iCopied := 0 TO 479 DO mbRegisters[31 + iCopied] := aiInbox[iCopied]; END_FOR;
    iInboxChanged := 0;
END_IF;
IF xFirstScan OR (iLiveChanged &lt;&gt; 0) THEN
    FOR iCopied := 0 TO 479 DO mbRegisters[511 + iCopied] := aiLive[iCopied]; END_FOR;
    iLiveChanged := 0;
END_IF;
IF xFirstScan OR (iHistoryChanged &lt;&gt; 0) THEN
    FOR iCopied := 0 TO 8 DO mbRegisters[991 + iCopied] := aiHistory[iCopied]; END_FOR;
    iHistoryChanged := 0;
END_IF;
IF xFirstScan OR (iFirstHistoryChanged &lt;&gt; 0) THEN
    FOR iCopied := 0 TO 8 DO mbRegisters[1000 + iCopied] := aiFirstHistory[iCopied]; END_FOR;
    iFirstHistoryChanged := 0;
END_IF;
(* Clear the command only if this scan executed one *)
IF iAsked &lt;&gt; 0 THEN mbRegisters[14] := 0; END_IF;
xFirstScan := FALSE;
</xhtml>
          </ST>
        </body>
      </pou>
    </pous>
  </types>
  <instances>
    <configurations>
    </configurations>
  </instances>
</project>
